# Every target sets up what it needs, in $(VENV). Needs Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 3
BIN := $(VENV)/bin

.PHONY: chart check-image bench soak demo test lint format constraints

demo: $(VENV)/.installed-demo
	@$(BIN)/hcp-controller demo $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

# Half an hour of random edits and faults, so CI leaves it out.
soak: $(VENV)/.installed-dev
	$(BIN)/python -m soak $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Rewrite the chart's schema and the kustomize manifests, after a change to the chart or to a flag.
chart: $(VENV)/.installed-dev
	$(BIN)/python scripts/generate_chart.py

# Build the image and run it against the embedded cluster. Needs buildah and root, so CI leaves it out.
check-image: $(VENV)/.installed-demo
	$(BIN)/python scripts/check_image.py

# Pin the newest versions that pyproject.toml allows. Run it with the oldest supported Python.
constraints:
	fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(PYTHON) -m venv "$$fresh" && \
	"$$fresh/bin/python" -m pip install --quiet --editable '.[bench,dev]' && \
	"$$fresh/bin/python" -m pip freeze --exclude-editable > constraints.txt

# Keyed on pip, which comes last: a half-made environment already has its python.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
