name: Build wheels

on:
  workflow_call:
    inputs:
      ref:
        description: The PyTorch branch, tag or commit
        type: string
        required: true
      repo:
        description: Its repository; by default ROCm/pytorch for release/*, else pytorch/pytorch
        type: string
        default: ""
      arch:
        description: A GPU target, a family or a comma list
        type: string
        required: true
      python:
        description: The Python version
        type: string
        required: true
      name:
        description: Tells this job's artifacts from the others'
        type: string
        required: true
      index-url:
        description: The package index with the ROCm SDK
        type: string
        required: true
      runner:
        description: A Windows runner with Visual Studio
        type: string
        default: windows-2022
      rockwheel-repository:
        description: Where rockwheel comes from; by default the calling repository
        type: string
        default: ""

permissions:
  contents: read

jobs:
  build:
    name: Build
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    defaults:
      run:
        shell: bash
    env:
      REF: ${{ inputs.ref }}
      REPO: ${{ inputs.repo }}
      ARCH: ${{ inputs.arch }}
      INDEX_URL: ${{ inputs.index-url }}
      # Short, because of Windows' limits on paths and command lines.
      ROOT: C:/b
      SCCACHE_GHA_ENABLED: "true"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.rockwheel-repository || github.repository }}
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ inputs.python }}
      - uses: mozilla-actions/sccache-action@7d986dd989559c6ecdb630a3fd2557667be217ad # v0.0.9
      - name: Install rockwheel
        run: python -m pip install .
      - name: Install the SDK
        run: rockwheel install-rocm --index-url "$INDEX_URL"
      - name: Check out and patch
        run: rockwheel checkout "$ROOT" --ref "$REF" --repo "$REPO" --no-build-triton
      - name: Build
        run: rockwheel build --root-checkout-dir "$ROOT" --work-dir "$ROOT/w" --arch "$ARCH" --use-sccache
      - name: Verify what will be uploaded
        run: |
          rockwheel verify "out/*/*.whl" --arch "$ARCH" --with "out/*/torch-*.whl"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheels-${{ inputs.name }}
          path: out
          compression-level: 0
          if-no-files-found: error
      - name: Keep the logs of a failure
        if: ${{ !success() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ inputs.name }}
          path: |
            ${{ env.ROOT }}/w/*/wheels/*/build.log
            ${{ env.ROOT }}/w/*/wheels/*/result.json
          overwrite: true
