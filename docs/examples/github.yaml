name: safety
on: pull_request
permissions:
  contents: read
  security-events: write
jobs:
  preflight:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # This checks out the pull request's merge commit, and its first parent, which is the base.
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - name: Install
        # Set these repository variables to the plugin's git URL, and to the commit or tag that you have tested.
        env:
          SAFETY_REPOSITORY: ${{ vars.SAFETY_REPOSITORY }}
          SAFETY_VERSION: ${{ vars.SAFETY_VERSION }}
        run: |
          git clone "$SAFETY_REPOSITORY" "$RUNNER_TEMP/safety"
          git -C "$RUNNER_TEMP/safety" checkout --detach "$SAFETY_VERSION"
          go install -C "$RUNNER_TEMP/safety" ./cmd/kubectl-safety
      - name: Gate
        run: kubectl safety preflight -f manifests/ --base-ref HEAD^ --enable-helm --offline --report sarif=safety.sarif --report markdown=summary.md
      - name: Summarise
        if: always() && hashFiles('summary.md') != ''
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: github/codeql-action/upload-sarif@v3
        if: always() && hashFiles('safety.sarif') != ''
        with:
          sarif_file: safety.sarif
