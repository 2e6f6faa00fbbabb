# The context is a folder with a static kubectl-safety and LICENSE: an unpacked release, or `make image`.
# A release does not build this file, but .ci/image reads USER and ENTRYPOINT from it.
FROM scratch
COPY kubectl-safety LICENSE /
USER 65532:65532
ENTRYPOINT ["/kubectl-safety"]
