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
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - name: Install
        # Set this variable to the git URL that you get kubectl safety from, and pin the commit or tag that you have tried.
        env:
          SAFETY_REPOSITORY: ${{ vars.SAFETY_REPOSITORY }}
          SAFETY_VERSION: 897addb89634caad15df1e3a7dcf3e79197aa4d6
        run: |
          git clone "$SAFETY_REPOSITORY" "$RUNNER_TEMP/safety"
          git -C "$RUNNER_TEMP/safety" checkout --detach "$SAFETY_VERSION"
          go install -C "$RUNNER_TEMP/safety" ./cmd/kubectl-safety
      - name: Gate
        run: kubectl safety preflight -f manifests/ --offline --report sarif=safety.sarif --report markdown=summary.md
      - name: Summarise
        if: always() && hashFiles('summary.md') != ''
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: github/codeql-action/upload-sarif@v3
        if: always() && hashFiles('safety.sarif') != ''
        with:
          sarif_file: safety.sarif
