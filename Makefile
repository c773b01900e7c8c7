# Each target makes .venv and installs what it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The extra that gpu-check installs. CUDA 13 needs compute capability 7.5 and a driver of 580.
CUDA ?= $(shell nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader 2>&1 | \
	awk -F, '$$1 + 0 < 7.5 || $$2 + 0 < 580 { old = 1 } END { print old ? "cuda12" : "cuda13" }')

.PHONY: demo test test-arm test-windows lint bench peers nvrtc gpu-check

demo: $(VENV)/has-plot
	$(BIN)/python examples/demo.py

test: $(VENV)/has-dev $(VENV)/has-examples
	$(BIN)/python -m pytest -q -n auto $(ARGS)

# Generated kernels under QEMU or Wine. The first run sets one up, and needs micromamba and apt-get.
test-arm test-windows: | $(BIN)/python
	$(BIN)/python tools/emulate.py $(@:test-%=%) $(ARGS)

lint: $(VENV)/has-dev $(VENV)/has-examples
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# For example: make bench ARGS="streaming --only softmax --quick"
bench: peers $(VENV)/has-examples
	$(BIN)/python -m benchmarks $(ARGS)

# PyTorch, JAX and transformers. Without them, the tests that compare against them are skipped.
peers: $(VENV)/has-bench

# CuPy and NVRTC, which need no GPU. Without them, the tests of the CUDA backend are skipped.
nvrtc: $(VENV)/has-nvrtc

# Needs an NVIDIA GPU and its driver. Two CUDAs must not share an environment, so this has its own,
# and PyPI's PyTorch, which brings CUDA 13, is left out beside cuda12.
GPU_VENV = $(VENV)/$(CUDA)
GPU_EXTRAS = $(CUDA) dev examples $(if $(filter cuda13,$(CUDA)),bench)
gpu-check:
	$(MAKE) VENV=$(GPU_VENV) $(addprefix $(GPU_VENV)/has-,$(GPU_EXTRAS))
	$(GPU_VENV)/bin/python -m tools.gpu_check --download $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
