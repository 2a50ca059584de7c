name: Build wheels

on:
  workflow_call:
    inputs:
      ref:
        description: The PyTorch branch, tag or commit
        type: string
        required: true
      repo:
        description: The repository of that ref. By default it is ROCm/pytorch for release/*, and else pytorch/pytorch.
        type: string
        default: ""
      arch:
        description: A GPU target, a family or a comma list
        type: string
        required: true
      python:
        description: The Python version, or several, one a line, which share one compile
        type: string
        required: true
      name:
        description: A name that tells this job's artifacts from those of other jobs
        type: string
        required: true
      index-url:
        description: The package index with the ROCm SDK
        type: string
        required: true
      plan:
        description: An artifact made by `rockwheel matrix --pin`; its NAME.toml holds this job's settings
        type: string
        default: ""
      split:
        description: Split into host and device wheels
        type: boolean
        default: false
      rocm-version:
        description: The SDK's version; by default the plan's, else the newest
        type: string
        default: ""
      release-type:
        description: The value of --release-type, such as nightly, dev or prerelease
        type: string
        default: ""
      cherry-picks:
        description: Commits or pull requests to apply, with | between them
        type: string
        default: ""
      allow:
        description: Findings to let pass, as CODE:SUBJECT, with | between them
        type: string
        default: ""
      runner:
        description: A Windows runner with Visual Studio
        type: string
        default: windows-2022
      gpu-runners:
        description: 'Where to test, as in [{"runner": "rx9070", "arch": "gfx1201"}]'
        type: string
        default: ""
      rockwheel-repository:
        description: Where rockwheel comes from; by default the calling repository
        type: string
        default: ""

permissions:
  contents: read

# Git Bash would put its own tar and link before Windows'. PowerShell heeds only a step's last exit code,
# so each step is one command.
defaults:
  run:
    shell: pwsh

env:
  ROCKWHEEL_INDEX_URL: ${{ inputs.index-url }}
  ROCKWHEEL_ROCM_SDK_VERSION: ${{ inputs.rocm-version }}
  ROCKWHEEL_ALLOW: ${{ inputs.allow }}
  ROCKWHEEL_CONFIG: ${{ inputs.plan && format('plan/{0}.toml', inputs.name) || '' }}

jobs:
  build:
    name: Build
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    env:
      # A plan names the repository and the commit itself.
      REF: ${{ !inputs.plan && inputs.ref || '' }}
      REPO: ${{ !inputs.plan && inputs.repo || '' }}
      # This is short because Windows limits the length of paths and command lines.
      ROOT: C:/b
      ROCKWHEEL_ARCH: ${{ inputs.arch }}
      ROCKWHEEL_PYTHON: ${{ inputs.python }}
      ROCKWHEEL_SPLIT: ${{ inputs.split }}
      ROCKWHEEL_RELEASE_TYPE: ${{ inputs.release-type }}
      ROCKWHEEL_CHERRY_PICK: ${{ inputs.cherry-picks }}
      ROCKWHEEL_BUILD_TRITON: ${{ !inputs.plan && 'false' || '' }}
      # These are all the checks that a runner without a GPU can do. `provenance` runs wherever a tree has install rules.
      ROCKWHEEL_REQUIRE: import,symbols,preloads,dependencies,gpu-targets,attention-images,device-wheels,binaries,dead-imports,programs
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
      - if: ${{ inputs.plan }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.plan }}
          path: plan
      - name: Install rockwheel
        run: python -m pip install .
      - name: Install the SDK
        run: rockwheel install-rocm
      - name: Check out the sources
        run: rockwheel checkout "$env:ROOT" "--ref=$env:REF" "--repo=$env:REPO"
      - name: Build
        run: rockwheel build --root-checkout-dir "$env:ROOT" --work-dir "$env:ROOT/w" --use-sccache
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
          overwrite: true

  test:
    name: Test on ${{ matrix.arch }}
    needs: build
    if: ${{ inputs.gpu-runners }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(inputs.gpu-runners) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.rockwheel-repository || github.repository }}
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ inputs.python }}
      - if: ${{ inputs.plan }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.plan }}
          path: plan
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheels-${{ inputs.name }}
          path: out
      - name: Install rockwheel
        run: python -m pip install .
      # Without its compiler, the test of a load_inline extension would be skipped.
      - name: Install the SDK
        run: rockwheel install-rocm --arch "$env:ARCH"
      - name: Test
        run: rockwheel test out --arch "$env:ARCH" --require import --require gpu
