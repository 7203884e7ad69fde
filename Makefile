PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0

# The default Linux build of torch brings gigabytes of CUDA libraries: take the CPU build where there is no GPU.
ifeq ($(shell uname -s)$(shell nvidia-smi -L 2>/dev/null | grep ^GPU),Linux)
TORCH += --extra-index-url https://download.pytorch.org/whl/cpu --retries 1
endif

.PHONY: search setup test test-slow lint

search: setup
	$(BIN)/python -m tuner.search qanet_size_tradeoff $(ARGS)

setup: .venv/installed

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

test-slow: setup
	$(BIN)/python -m pytest --numprocesses 2 -m slow $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
