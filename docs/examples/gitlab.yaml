# Set three CI/CD variables:
# - SAFETY_REPOSITORY is the plugin's git URL.
# - SAFETY_VERSION is the commit or tag that you have tested.
# - KUBECONFIG, of type File, is for a user with the role that `kubectl safety rbac` prints.
preflight:
  stage: test
  image: golang:1.26
  rules:
    # Turn on merged results pipelines, or rebase first. Otherwise a PVC that is newer than the branch looks removed.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # The base must be in the clone.
  before_script:
    - git clone "$SAFETY_REPOSITORY" /tmp/safety
    - git -C /tmp/safety checkout --detach "$SAFETY_VERSION"
    - go install -C /tmp/safety ./cmd/kubectl-safety
  script:
    # The plugin also runs under its own name, without kubectl.
    - kubectl-safety preflight -f manifests/ --base-ref "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --report junit=safety.xml --report html=safety.html
  artifacts:
    when: always
    paths: [safety.html]
    reports:
      junit: safety.xml
