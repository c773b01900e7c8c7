# Each target makes .venv and installs what it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The extra that gpu-check installs: cuda12 or cuda13.
CUDA ?= cuda12

.PHONY: demo test test-arm test-windows lint bench peers nvrtc gpu-check

demo: $(VENV)/has-base
	$(BIN)/python examples/heisenberg_dmrg.py --sites 100 --spin 1/2
	$(BIN)/python examples/ising.py --beta 0.5
	$(BIN)/python examples/ipeps.py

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

# Needs an NVIDIA GPU and its driver.
gpu-check: peers $(VENV)/has-dev $(VENV)/has-examples $(VENV)/has-$(CUDA)
	$(BIN)/python -m tenferro.conformance cuda
	$(BIN)/python -m pytest -q tests/cuda -m gpu
	$(BIN)/python examples/tour.py --device cuda
	$(BIN)/python examples/heisenberg_dmrg.py --device cuda --sites 10
	$(BIN)/python examples/ising.py --device cuda --bond 16
	$(BIN)/python examples/ipeps.py --device cuda --iterations 5
	$(BIN)/python examples/fermionic_peps.py --device cuda --iterations 20
	$(BIN)/python examples/train.py --device cuda --epochs 2
	$(BIN)/python examples/circuit.py --device cuda --cycles 8
	$(BIN)/python examples/gpt2.py --device cuda --tokens 16 "The capital of France is"
	$(BIN)/python examples/llama.py --device cuda --tokens 16 "What is the capital of France?"
	$(BIN)/python -m benchmarks gpu --backend cuda --quick

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
