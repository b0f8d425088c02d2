ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY . .
RUN python3 -m venv /opt/hcp-controller \
    && /opt/hcp-controller/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE_IMAGE}
COPY --from=build /opt/hcp-controller /opt/hcp-controller
USER 65532:0
ENTRYPOINT ["/opt/hcp-controller/bin/hcp-controller"]
CMD ["run"]
