# The release fills in the version and checksums, and writes this as safety.yaml, the name that an index needs.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: safety
spec:
  version: "@VERSION@"
  homepage: https://github.com/kubectl-safety/kubectl-safety
  shortDescription: Find and repair problems hidden behind Running
  description: |
    Finds a pod that runs on two nodes, leaked or duplicate IPs, a ReadWriteOnce
    volume that is mounted twice, and pods that started before their CNI plugin.
    It also explains stuck pods, and stops a deploy that would delete your data.
    It repairs nothing until you confirm.
  caveats: |
    For tab completion, put a script named kubectl_complete-safety on your PATH:

      kubectl safety completion kubectl > ~/.krew/bin/kubectl_complete-safety
      chmod +x ~/.krew/bin/kubectl_complete-safety
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: https://github.com/kubectl-safety/kubectl-safety/releases/download/@VERSION@/kubectl-safety_@VERSION@_linux_amd64.tar.gz
      sha256: "@SHA256_linux_amd64@"
      bin: kubectl-safety
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: https://github.com/kubectl-safety/kubectl-safety/releases/download/@VERSION@/kubectl-safety_@VERSION@_linux_arm64.tar.gz
      sha256: "@SHA256_linux_arm64@"
      bin: kubectl-safety
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: https://github.com/kubectl-safety/kubectl-safety/releases/download/@VERSION@/kubectl-safety_@VERSION@_darwin_amd64.tar.gz
      sha256: "@SHA256_darwin_amd64@"
      bin: kubectl-safety
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: https://github.com/kubectl-safety/kubectl-safety/releases/download/@VERSION@/kubectl-safety_@VERSION@_darwin_arm64.tar.gz
      sha256: "@SHA256_darwin_arm64@"
      bin: kubectl-safety
    - selector:
        matchLabels: {os: windows, arch: amd64}
      uri: https://github.com/kubectl-safety/kubectl-safety/releases/download/@VERSION@/kubectl-safety_@VERSION@_windows_amd64.zip
      sha256: "@SHA256_windows_amd64@"
      bin: kubectl-safety.exe
    - selector:
        matchLabels: {os: windows, arch: arm64}
      uri: https://github.com/kubectl-safety/kubectl-safety/releases/download/@VERSION@/kubectl-safety_@VERSION@_windows_arm64.zip
      sha256: "@SHA256_windows_arm64@"
      bin: kubectl-safety.exe
