name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: Lint and test, with Wine
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - run: bash .ci/run

  # This job is separate because its inputs come from a Debian suite that moves.
  real:
    name: Build real PyTorch
    runs-on: ubuntu-24.04
    container: debian:12 # zizmor: ignore[unpinned-images]
    # One test file builds the whole wheels of torch, torchvision and torchaudio.
    timeout-minutes: 240
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git python3-venv wine wine64 xz-utils
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: python3 -m venv .venv && .venv/bin/pip install -e ".[dev]"
      - run: .venv/bin/pytest -m real
        env:
          ROCKWHEEL_TESTS_FORBID_SKIPS: "1"

  windows:
    name: Unit tests and the sample, on Windows
    runs-on: windows-2022
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[dev]"
      - run: python -m pytest "@tests/integration/windows/unit_tests.txt"
        env:
          ROCKWHEEL_TESTS_FORBID_SKIPS: "1"
      - run: rockwheel build --sample --arch gfx1201
