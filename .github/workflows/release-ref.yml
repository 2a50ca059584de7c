name: Release one ref

on:
  workflow_call:
    inputs:
      job:
        description: One job of `rockwheel matrix --pin`, as JSON
        type: string
        required: true
      release-type:
        description: Each release type has an index of its own
        type: string
        required: true
    secrets:
      sccache-key-id:
        description: The access key's id for the bucket SCCACHE_BUCKET
      sccache-key:
        description: The secret access key for that bucket

permissions:
  contents: read

jobs:
  # This is a job of its own, so that those who call build-wheels.yml need not let it read other runs.
  history:
    name: Last green builds
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      actions: read # to find the last night's artifact
    defaults:
      run:
        shell: bash
    env:
      ARTIFACT: last-green-${{ inputs.release-type }}-${{ fromJSON(inputs.job).name }}
    steps:
      - &find-the-last-run
        name: Find this branch's last run that has the artifact
        id: last
        env:
          GH_TOKEN: ${{ github.token }}
          # A fork's pull request can upload an artifact of any name.
          NEWEST: >-
            [.artifacts[] | select(.expired | not)
            | select(.workflow_run | .head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)]
            | max_by(.created_at).workflow_run.id // ""
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?per_page=100&name=$ARTIFACT" --jq "$NEWEST")
          echo "run=$run" >> "$GITHUB_OUTPUT"
      - if: ${{ steps.last.outputs.run }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ env.ARTIFACT }}
          run-id: ${{ steps.last.outputs.run }}
          github-token: ${{ github.token }}
          path: last-green
      - if: ${{ steps.last.outputs.run }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ env.ARTIFACT }}
          path: last-green
          overwrite: true

  wheels:
    name: Wheels
    needs: history
    if: ${{ !cancelled() }}
    # actionlint does not know the newer `$/` form.
    uses: ./.github/workflows/build-wheels.yml # zizmor: ignore[self-repository]
    with:
      name: ${{ fromJSON(inputs.job).name }}
      ref: ${{ fromJSON(inputs.job).ref }}
      repo: ${{ fromJSON(inputs.job).repo }}
      arch: ${{ fromJSON(inputs.job).arch }}
      python: ${{ fromJSON(inputs.job).python }}
      plan: plan
      split: true
      index-url: ${{ vars.ROCM_INDEX_URL }}
      runner: ${{ vars.WINDOWS_RUNNER || 'windows-2022' }}
      shards: ${{ fromJSON(vars.SHARDS || '8') }}
      sccache-bucket: ${{ vars.SCCACHE_BUCKET }}
      sccache-region: ${{ vars.SCCACHE_REGION }}
      sccache-endpoint: ${{ vars.SCCACHE_ENDPOINT }}
      gpu-runners: ${{ vars.GPU_RUNNERS }}
      last-green: last-green-${{ inputs.release-type }}-${{ fromJSON(inputs.job).name }}
    secrets:
      sccache-key-id: ${{ secrets.sccache-key-id }}
      sccache-key: ${{ secrets.sccache-key }}

  index:
    name: Index
    needs: wheels
    # Some Pythons may have passed. If no wheel was built, their download fails and the index stays as it was.
    if: ${{ !cancelled() }}
    runs-on: ${{ vars.INDEX_RUNNER || 'ubuntu-24.04' }}
    permissions:
      contents: read
      actions: read # to find the last night's index
    defaults:
      run:
        shell: bash
    env:
      ARTIFACT: index-${{ inputs.release-type }}-${{ fromJSON(inputs.job).name }}
      KEEP: ${{ vars.KEEP_VERSIONS || 7 }}
      ROCKWHEEL_INDEX_URL: ${{ vars.ROCM_INDEX_URL }}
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
          name: wheels-${{ fromJSON(inputs.job).name }}
          path: out
      - *find-the-last-run
      - if: ${{ steps.last.outputs.run }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ env.ARTIFACT }}
          run-id: ${{ steps.last.outputs.run }}
          github-token: ${{ github.token }}
          path: out/simple
      - name: Compare with the last night
        if: ${{ steps.last.outputs.run }}
        # The comparison only informs. If a damaged copy makes it fail, `index` withdraws that copy.
        continue-on-error: true
        run: rockwheel diff out/simple out | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Collect the test records
        if: ${{ vars.GPU_RUNNERS }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: records-of-${{ fromJSON(inputs.job).name }}-job-*
          merge-multiple: true
          path: out
      - name: Collect the passes
        if: ${{ vars.GPU_RUNNERS }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: passed-*-of-${{ fromJSON(inputs.job).name }}
          merge-multiple: true
          path: passed
      - name: Hold back each Python that has not passed on every GPU runner
        id: hold-back
        if: ${{ vars.GPU_RUNNERS }}
        env:
          GPU_RUNNERS: ${{ vars.GPU_RUNNERS }}
          PYTHONS: ${{ fromJSON(inputs.job).python }}
        run: |
          mkdir -p passed
          runners=$(python -c "import json, os; print(len(json.loads(os.environ['GPU_RUNNERS'])))")
          for python in $PYTHONS; do
            if [ "$(find passed -name "$python-*.passed" | wc -l)" -lt "$runners" ]; then
              echo "::warning::Python $python has not passed on every GPU runner, so the index keeps its last wheels."
              rm -rf out/*-"cp${python/./}"-*
            fi
          done
      - run: rockwheel index out --keep "$KEEP" | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ env.ARTIFACT }}
          path: out/simple
          compression-level: 0
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: page-${{ env.ARTIFACT }}
          path: out/index.html
          overwrite: true
