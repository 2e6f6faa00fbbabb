name: ci
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 45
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
          key: run-${{ hashFiles('go.sum', 'Makefile', '.ci/tools') }}
      - run: .ci/run
