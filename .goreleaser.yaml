version: 2
project_name: kubectl-safety

builds:
  - main: ./cmd/kubectl-safety
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "{{ .ProjectName }}_v{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md]
    # A Linux archive is also the layer of the image, whose user must be able to run the program.
    builds_info: {owner: root, group: root, mode: 0755}

sboms:
  - id: archives
    artifacts: archive
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]
  # This is no SBOM. It is the one hook that runs before the checksums and adds a file to the release. It runs in dist/.
  - id: chart
    artifacts: any
    cmd: ../.ci/chart
    args: ["{{ .Version }}", '{{ index .Env "IMAGE" }}']
    documents: ["{{ .ProjectName }}-{{ .Version }}.tgz"]

checksum:
  name_template: checksums.txt

signs:
  # The checksums cover the archives, their SBOMs and the chart. A snapshot is not signed.
  - id: checksums
    artifacts: checksum
    cmd: env
    signature: "${artifact}.sigstore.json"
    args: ["{{ if .IsSnapshot }}true{{ else }}.ci/sign{{ end }}", sign-blob, "--bundle=${signature}", "${artifact}"]
  # This signs nothing. It is the one hook that runs after the checksums and adds a file to the release.
  - id: krew-manifest
    artifacts: checksum
    cmd: .ci/krew-manifest
    signature: safety.yaml
    args: ["v{{ .Version }}", "${artifact}", "${signature}"]

release:
  draft: true
  prerelease: auto
