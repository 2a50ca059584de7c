name: Nightly wheels

on:
  schedule:
    - cron: "17 9 * * *"
  workflow_dispatch:
    inputs:
      rocm-version:
        description: The SDK's version; by default the newest
        type: string
      release-type:
        description: A prerelease has no time in its version, and can be promoted
        type: choice
        options: [nightly, dev, prerelease]
      cherry-picks:
        description: Commits or pull requests to apply, with | between them
        type: string
      allow:
        description: Findings to let pass, as CODE:SUBJECT, with | between them
        type: string
      repeat-run:
        description: The id of an earlier run, whose plan is built again
        type: string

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
    permissions:
      contents: read
      actions: read # to fetch an earlier run's plan
    env:
      ROCKWHEEL_INDEX_URL: ${{ vars.ROCM_INDEX_URL }}
      ROCKWHEEL_ROCM_SDK_VERSION: ${{ inputs.rocm-version }}
      ROCKWHEEL_RELEASE_TYPE: ${{ inputs.release-type }}
      ROCKWHEEL_CHERRY_PICK: ${{ inputs.cherry-picks }}
      ROCKWHEEL_ALLOW: ${{ inputs.allow }}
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
      - if: ${{ !inputs.repeat-run }}
        run: rockwheel matrix --config .github/rockwheel.toml --pin plan
      - if: ${{ inputs.repeat-run }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          run-id: ${{ inputs.repeat-run }}
          github-token: ${{ github.token }}
          path: plan
      - id: matrix
        run: |
          matrix=$(cat plan/matrix.json)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan
          path: plan

  release:
    name: ${{ matrix.name }}
    needs: plan
    permissions:
      contents: read
      actions: read # to find the last night's index
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    # actionlint does not know the newer `$/` form.
    uses: ./.github/workflows/release-ref.yml # zizmor: ignore[self-repository]
    with:
      job: ${{ toJSON(matrix) }}
      # A repeated night has the old version and perhaps other bytes, so it stays out of the real index.
      release-type: ${{ inputs.repeat-run && format('repeat-{0}', github.run_id) || inputs.release-type || 'nightly' }}
    secrets:
      sccache-key-id: ${{ secrets.SCCACHE_KEY_ID }}
      sccache-key: ${{ secrets.SCCACHE_KEY }}
