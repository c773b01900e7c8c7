# The tests on real machines, which .ci/run can only emulate or compile for.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      # The tests read the docs and the source, which are UTF-8.
      PYTHONUTF8: "1"
      # With this set, a machine that has no generated kernels fails where it would skip.
      TENFERRO_KIT_SLICE: "100"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install --editable ".[dev,examples]"
      # The host emulation of CUDA needs GNU's compiler and linker.
      - run: python -m pytest -q -n auto --ignore tests/cuda

  free-threaded:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14t"
      - run: python -m pip install --editable . "pytest<10"
      - run: python -m pytest -q tests/stress/test_threads.py tests/cpu/test_processes.py
