PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
OLDEST ?= .venv-oldest

.PHONY: demo test test-slow test-oldest lint benchmark gpu

demo: $(READY)
	$(BIN)/hf-uda demo --overwrite

test: $(READY)
	$(BIN)/pytest -q

test-slow: $(READY)
	$(BIN)/pytest -q -m slow

# The same tests, with every dependency at the lower bound that pyproject.toml gives it.
test-oldest: $(OLDEST)/.installed
	$(OLDEST)/bin/pytest -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# These two read office31/ and digits/ in the folder that HF_UDA_TEST_DATA names.
benchmark: $(READY)
	$(BIN)/python -m benchmarks.speed

gpu: $(READY)
	@$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'make gpu needs a CUDA GPU, and torch finds none.')"
	$(BIN)/pytest -q -m gpu
	$(BIN)/python -m benchmarks.speed training inference --models resnet34.tv_in1k resnet50.tv_in1k
	$(BIN)/python recipes/skar_office31.py --data_dir "$(HF_UDA_TEST_DATA)/office31" \
		--output_dir runs/gpu --overwrite
	$(BIN)/python recipes/comparison_office31.py --data_dir "$(HF_UDA_TEST_DATA)/office31" \
		--tasks amazon:webcam --methods dann cdan mcc --output_dir runs/gpu-comparison --overwrite

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(OLDEST)/.installed: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	sed -n 's/^    "\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/python -m pip install --quiet --editable ".[test]" --requirement $(OLDEST)/bounds.txt
	touch $@
