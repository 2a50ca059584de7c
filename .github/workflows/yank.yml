name: Yank a version

on:
  workflow_dispatch:
    inputs:
      index:
        description: The name of the index's artifact, such as index-nightly-nightly
        type: string
        required: true
      action:
        description: Whether to yank the version, or to take a yank back
        type: choice
        options: [yank, unyank]
      version:
        description: The whole version, or PROJECT==VERSION
        type: string
        required: true
      reason:
        description: What users are told about a yank
        type: string

permissions:
  contents: read

# A night that ran at the same time would upload its index without the yank.
concurrency:
  group: nightly

defaults:
  run:
    shell: bash

jobs:
  yank:
    name: Yank
    runs-on: ${{ vars.INDEX_RUNNER || 'ubuntu-24.04' }}
    permissions:
      contents: read
      actions: read # to find the index
    env:
      INDEX: ${{ inputs.index }}
      ACTION: ${{ inputs.action }}
      VERSION: ${{ inputs.version }}
      REASON: ${{ inputs.reason }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - name: Find the last index of this branch
        id: last
        env:
          GH_TOKEN: ${{ github.token }}
          # A fork's pull request can upload an artifact of any name.
          NEWEST: >-
            [.artifacts[] | select(.expired | not)
            | select(.workflow_run | .head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)]
            | max_by(.created_at).workflow_run.id // error("This branch has no artifact of that name.")
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?per_page=100&name=$INDEX" --jq "$NEWEST")
          echo "run=$run" >> "$GITHUB_OUTPUT"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ env.INDEX }}
          run-id: ${{ steps.last.outputs.run }}
          github-token: ${{ github.token }}
          path: out/simple
      - run: rockwheel index out "--$ACTION=$VERSION" ${REASON:+"--reason=$REASON"}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ env.INDEX }}
          path: out/simple
          compression-level: 0
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: page-${{ env.INDEX }}
          path: out/index.html
