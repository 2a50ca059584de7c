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
      shards:
        description: How many runners share the compile. With 1, one runner does everything.
        type: number
        default: 8
      sccache-bucket:
        description: An S3 bucket of yours that keeps the objects. Without one, they travel as artifacts.
        type: string
        default: ""
      sccache-region:
        description: That bucket's region
        type: string
        default: ""
      sccache-endpoint:
        description: That bucket's server, if it is not Amazon's
        type: string
        default: ""
      gpu-runners:
        description: 'Where to test, as in [{"runner": "rx9070", "arch": "gfx1201"}]'
        type: string
        default: ""
      last-green:
        description: An artifact of this run with the last green builds, which explain a failure. The build updates it.
        type: string
        default: ""
      rockwheel-repository:
        description: Where rockwheel comes from; by default the calling repository
        type: string
        default: ""
    secrets:
      sccache-key-id:
        description: The access key's id for sccache-bucket
      sccache-key:
        description: The secret access key for sccache-bucket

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
  shards:
    name: Number the shards
    if: ${{ inputs.shards > 1 }}
    runs-on: ubuntu-24.04
    env:
      SHARDS: ${{ inputs.shards }}
    outputs:
      numbers: ${{ steps.count.outputs.numbers }}
    steps:
      - id: count
        shell: bash
        run: echo "numbers=[$(seq --separator=, "$SHARDS")]" >> "$GITHUB_OUTPUT"

  compile:
    name: Compile ${{ matrix.shard }}/${{ inputs.shards }}
    needs: shards
    # The build job compiles whatever a shard has not, and reports any error.
    continue-on-error: true
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.shards.outputs.numbers) }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    env: &build-variables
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
      ROCKWHEEL_REQUIRE: import,symbols,preloads,dependencies,gpu-targets,kernels,attention-images,device-wheels,binaries,dead-imports,programs
      SCCACHE_DIR: C:/b/objects
      SCCACHE_CACHE_SIZE: 40G
      SCCACHE_IDLE_TIMEOUT: "0"
      SCCACHE_DIRECT: "false"
    steps:
      - &check-out-rockwheel
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.rockwheel-repository || github.repository }}
          persist-credentials: false
      - &set-up-python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ inputs.python }}
      - &install-sccache
        uses: mozilla-actions/sccache-action@7d986dd989559c6ecdb630a3fd2557667be217ad # v0.0.9
      - &connect-to-the-bucket
        name: Connect sccache to the bucket
        if: ${{ inputs.sccache-bucket }}
        # Only the server gets the key. The steps that run PyTorch's scripts do not.
        env:
          SCCACHE_BUCKET: ${{ inputs.sccache-bucket }}
          SCCACHE_REGION: ${{ inputs.sccache-region || 'us-east-1' }}
          SCCACHE_ENDPOINT: ${{ inputs.sccache-endpoint || format('https://s3.{0}.amazonaws.com', inputs.sccache-region || 'us-east-1') }}
          AWS_ACCESS_KEY_ID: ${{ secrets.sccache-key-id }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.sccache-key }}
        run: sccache --start-server
      - &download-the-plan
        if: ${{ inputs.plan }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.plan }}
          path: plan
      - &install-rockwheel
        name: Install rockwheel
        run: python -m pip install .
      - &install-the-sdk
        name: Install the SDK
        run: rockwheel install-rocm
      - &check-out-the-sources
        name: Check out the sources
        run: rockwheel checkout "$env:ROOT" "--ref=$env:REF" "--repo=$env:REPO"
      - name: Compile this share
        # This leaves time to upload the objects of a shard that does not finish.
        timeout-minutes: 300
        env:
          SHARD: ${{ matrix.shard }}/${{ inputs.shards }}
        run: rockwheel build --root-checkout-dir "$env:ROOT" --work-dir "$env:ROOT/w" --use-sccache --shard "$env:SHARD" --keep-going
      - name: Let sccache finish writing
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: sccache --stop-server
      - if: ${{ !cancelled() && !inputs.sccache-bucket }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: objects-${{ matrix.shard }}-of-${{ inputs.name }}
          path: ${{ env.SCCACHE_DIR }}
          compression-level: 0
          retention-days: 1
          overwrite: true

  build:
    name: Build
    needs: compile
    if: ${{ !cancelled() }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    env: *build-variables
    outputs:
      pythons: ${{ steps.built.outputs.pythons }}
    steps:
      - *check-out-rockwheel
      - *set-up-python
      - *install-sccache
      - *connect-to-the-bucket
      # sccache reads its folder when its server starts, which the build does.
      - name: Collect the shards' objects
        if: ${{ inputs.shards > 1 && !inputs.sccache-bucket }}
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: objects-*-of-${{ inputs.name }}
          merge-multiple: true
          path: ${{ env.SCCACHE_DIR }}
      - *download-the-plan
      - *install-rockwheel
      - *install-the-sdk
      - *check-out-the-sources
      - name: Fetch the last green builds
        if: ${{ inputs.last-green }}
        continue-on-error: true # The first night has none.
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.last-green }}
          path: ${{ env.ROOT }}/w/last-green
      - name: Build
        run: rockwheel build --root-checkout-dir "$env:ROOT" --work-dir "$env:ROOT/w" --use-sccache --keep-going
      # One Python's failure does not cost the others their wheels. The folder holds only verified ones.
      - name: List the Pythons that have a wheel
        id: built
        if: ${{ !cancelled() }}
        run: >-
          python -c "import json, pathlib; wheels = pathlib.Path('out').rglob('torch-*.whl');
          print('pythons=' + json.dumps(sorted({'3.' + wheel.name.split('-')[2][3:] for wheel in wheels})))"
          >> "$env:GITHUB_OUTPUT"
      - if: ${{ !cancelled() && steps.built.outputs.pythons != '[]' }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheels-${{ inputs.name }}
          path: out
          compression-level: 0
          if-no-files-found: error
          overwrite: true
      - name: Keep PyTorch's tests for the GPU runners
        if: ${{ !cancelled() && steps.built.outputs.pythons != '[]' && inputs.gpu-runners }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: suite-${{ inputs.name }}
          path: |
            ${{ env.ROOT }}/pytorch/test
            ${{ env.ROOT }}/pytorch/pytest.ini
            ${{ env.ROOT }}/pytorch/version.txt
          if-no-files-found: error
          overwrite: true
      - name: Hand on the last green builds
        if: ${{ !cancelled() && inputs.last-green }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ inputs.last-green }}
          path: ${{ env.ROOT }}/w/last-green
          if-no-files-found: ignore
          overwrite: true
      - name: Keep the logs of a failure
        if: ${{ !success() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ inputs.name }}
          path: |
            ${{ env.ROOT }}/w/*/wheels/*/build.log
          overwrite: true

  test:
    name: Test Python ${{ matrix.python }} on ${{ matrix.gpu.arch }}
    needs: build
    if: ${{ !cancelled() && inputs.gpu-runners && needs.build.outputs.pythons && needs.build.outputs.pythons != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        gpu: ${{ fromJSON(inputs.gpu-runners) }}
        python: ${{ fromJSON(needs.build.outputs.pythons) }}
    runs-on: ${{ matrix.gpu.runner }}
    timeout-minutes: 360
    env:
      ARCH: ${{ matrix.gpu.arch }}
      SHARD: ${{ matrix.gpu.shard || '1/1' }}
      ROCKWHEEL_PYTHON: ${{ matrix.python }}
      PASSED: ${{ matrix.python }}-${{ strategy.job-index }}.passed
    steps:
      - *check-out-rockwheel
      - *set-up-python
      - *download-the-plan
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheels-${{ inputs.name }}
          path: out
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: suite-${{ inputs.name }}
          path: suite
      - *install-rockwheel
      # Without its compiler, the test of a load_inline extension would be skipped.
      - name: Install the SDK
        run: rockwheel install-rocm --arch "$env:ARCH"
      # The time limit leaves an hour to write and upload the results.
      - name: Test
        run: rockwheel test out --arch "$env:ARCH" --require import --require gpu --suite suite --shard "$env:SHARD" --total-time-limit 18000 --junit junit.xml
      # Passes are counted, and not failures, since a runner that is lost reports nothing.
      - name: Note the pass
        run: echo passed > "$env:PASSED"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: passed-${{ strategy.job-index }}-of-${{ inputs.name }}
          path: ${{ env.PASSED }}
          overwrite: true
      - name: Keep the test records
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: records-of-${{ inputs.name }}-job-${{ strategy.job-index }}-${{ github.run_attempt }}
          path: out/**/*.tests/*.json
      - name: Keep the JUnit file and the logs
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: junit-${{ inputs.name }}-${{ strategy.job-index }}
          path: |
            junit.xml
            rockwheel-work/test/*.log
          overwrite: true
