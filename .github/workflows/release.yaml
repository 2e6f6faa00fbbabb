name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  full:
    uses: ./.github/workflows/full.yaml

  release:
    needs: [ci, full]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write # cosign signs with the identity of this workflow.
    env:
      # Optional, as HOST/NAME. With it, set the secrets IMAGE_USER and IMAGE_PASSWORD.
      IMAGE: ${{ vars.IMAGE }}
      # Optional, on the same host. The default is the folder charts beside the image.
      CHARTS: ${{ vars.CHARTS }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - if: env.IMAGE != ''
        env:
          IMAGE_USER: ${{ secrets.IMAGE_USER }}
          IMAGE_PASSWORD: ${{ secrets.IMAGE_PASSWORD }}
        # crane, cosign and helm all read Docker's credentials.
        run: docker login "${IMAGE%%/*}" --username "$IMAGE_USER" --password-stdin <<<"$IMAGE_PASSWORD"
      - env:
          GITHUB_TOKEN: ${{ github.token }}
        run: make release
