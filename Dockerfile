# Any image with Python 3.11 to 3.13, venv and CA certificates will do.
ARG BASE_IMAGE=docker.io/library/python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY controller controller
COPY queue queue
COPY manifests/crds manifests/crds
# The root file system is read-only at run time, so the bytecode is made now, at the level it runs with.
RUN python3 -m venv /opt/hcp-controller \
    && /opt/hcp-controller/bin/pip install --no-cache-dir --no-compile --constraint constraints.txt . \
    && /opt/hcp-controller/bin/pip uninstall --yes pip setuptools \
    && /opt/hcp-controller/bin/python -m compileall -q -o 2 /opt/hcp-controller/lib \
    && chmod -R a+rX /opt/hcp-controller

FROM ${BASE_IMAGE}
COPY --from=build /opt/hcp-controller /opt/hcp-controller
RUN python3 -m compileall -q -o 2 -x 'test|lib2to3|site-packages' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
ENV PATH=/opt/hcp-controller/bin:${PATH} PYTHONOPTIMIZE=2 PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
# An arbitrary UID has no entry in /etc/passwd, and kubernetes-asyncio fails on import without a home.
ENV HOME=/
# Numeric, so that runAsNonRoot can check it. Nothing depends on it: OpenShift picks another.
USER 65532:0
EXPOSE 8080
ENTRYPOINT ["hcp-controller"]
CMD ["run"]
