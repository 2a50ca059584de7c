name: Nightly wheels

on:
  schedule:
    - cron: "17 9 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: Plan
    # Set the repository variable ROCM_INDEX_URL to AMD's nightly index to turn this workflow on.
    if: ${{ vars.ROCM_INDEX_URL != '' }}
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - id: matrix
        run: |
          matrix=$(rockwheel matrix --config .github/rockwheel.toml)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  build:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    # actionlint does not know the newer `$/` form.
    uses: ./.github/workflows/build-wheels.yml # zizmor: ignore[self-repository]
    with:
      ref: ${{ matrix.ref }}
      arch: ${{ matrix.arch }}
      python: ${{ matrix.python }}
      name: ${{ matrix.name }}
      index-url: ${{ vars.ROCM_INDEX_URL }}
      runner: ${{ vars.WINDOWS_RUNNER || 'windows-2022' }}

  index:
    name: Index
    needs: [plan, build]
    # The wheels that were proved are published even if others failed.
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ vars.INDEX_RUNNER || 'ubuntu-24.04' }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheels-*
          merge-multiple: true
          path: out
      - run: rockwheel index out
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: index
          path: out/*/simple
          compression-level: 0
          overwrite: true
