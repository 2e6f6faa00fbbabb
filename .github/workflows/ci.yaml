name: ci
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-oldest, test-install]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - run: make ${{ matrix.target }}

  # Real kubelets need root, and Debian's containerd and CNI plugins.
  nodes:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [test-nodes test-whereabouts, test-csi, test-safety]
    container:
      image: golang:1.26-bookworm
      options: --privileged --volume /scratch --volume /dev:/dev
    env:
      TMPDIR: /scratch # containerd cannot keep its layers on the container's own overlay
      GOFLAGS: -buildvcs=false
    steps:
      - uses: actions/checkout@v4
      - run: make ${{ matrix.target }}
