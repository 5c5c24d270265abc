PYTHON ?= python3.11
CONSTRAINTS := hw/semlink_hw/constraints.txt
BIN := .venv/bin
# The tests run one process to a core, so each keeps to one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest

.PHONY: setup demo test lint test-board test-install test-arm test-slow proof soak

setup: .venv/ready

# pynq's installer downloads overlays if it sees the variables that are unset here.
.venv/ready: pyproject.toml $(CONSTRAINTS)
	@command -v $(PYTHON) >/dev/null || \
	  { echo "The tool flow needs Python 3.11. Install it, or name it: make PYTHON=..." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	env -u BOARD -u PYNQ_JUPYTER_NOTEBOOKS -u PYNQ_REMOTE \
	  $(BIN)/pip install --quiet --no-compile --constraint $(CONSTRAINTS) --editable '.[dev]'
	$(BIN)/semlink setup
	touch $@

demo: setup
	$(BIN)/semlink demo --fpga sim --radio sim --ebn0-db 5

test: setup
	$(PYTEST) --numprocesses auto --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-board: setup
	scripts/test-board-image

test-install: setup
	scripts/test-plain-install

test-arm: setup
	scripts/test-arm

test-slow: setup
	$(PYTEST) -m slow --timeout 3600

proof soak: setup
	$(PYTEST) -m $@ --timeout 3600 --capture no
