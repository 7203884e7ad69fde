PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# The default Linux build of torch brings gigabytes of CUDA libraries: take the CPU build where there is no GPU.
ifeq ($(shell uname -s)$(shell nvidia-smi -L 2>/dev/null | grep ^GPU),Linux)
TORCH += --extra-index-url https://download.pytorch.org/whl/cpu --retries 1
endif

ON_LOWEST := tests/test_public_surface.py tests/test_release_76016f7.py tests/qa/data
ON_LOWEST += $(addprefix tests/qa/test_,cli.py config.py download.py readers.py)
ON_LOWEST += $(addprefix tests/tuner/,spec storage test_cli.py views/test_report.py execution/test_environment.py)

.PHONY: search setup test test-slow test-exhaustive test-lowest lint

search: setup
	$(BIN)/python -m tuner.search qanet_size_tradeoff $(ARGS)

setup: .venv/installed

test: setup
	$(PYTEST) $(ARGS)

# The rarer paths through Ray, and through S3 and a browser if SeaweedFS and Chromium are installed. `.ci/run` runs this
# target and `test-lowest` too.
test-slow: setup
	$(PYTEST) -m 'slow and not exhaustive' $(ARGS)

# The presets at full size, and every bundled search.
test-exhaustive: setup
	$(PYTEST) -m exhaustive $(ARGS)

# The tests that use the light dependencies most, with the lowest version of each downloaded and laid over the
# installed one.
test-lowest: .venv/lowest
	PYTHONPATH=$(CURDIR)/.venv/lowest $(PYTEST) $(ON_LOWEST) $(ARGS)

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

.venv/lowest: .venv/installed
	rm -rf $@
	$(BIN)/python .ci/lowest.py > $@.txt
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --target $@ --requirement $@.txt
