name: full
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
  workflow_call:
permissions:
  contents: read
jobs:
  full:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    # Real kubelets need root, and Debian's containerd and CNI plugins.
    container:
      image: golang:1.26-bookworm
      options: --privileged --volume /scratch --volume /dev:/dev
    env:
      TMPDIR: /scratch # containerd cannot keep its layers on the container's own overlay
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache
            /go/pkg/mod
          key: full-${{ hashFiles('go.sum', 'Makefile', '.ci/tools') }}
      - run: .ci/full
