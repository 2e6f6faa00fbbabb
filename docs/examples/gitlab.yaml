# Set two CI/CD variables: SAFETY_REPOSITORY, the git URL that you get kubectl safety from,
# and KUBECONFIG, of type File, for a user with the role that `kubectl safety rbac` prints.
preflight:
  stage: test
  image: golang:1.26
  variables:
    SAFETY_VERSION: 897addb89634caad15df1e3a7dcf3e79197aa4d6 # The commit or tag that you have tried.
  before_script:
    - git clone "$SAFETY_REPOSITORY" /tmp/safety
    - git -C /tmp/safety checkout --detach "$SAFETY_VERSION"
    - go install -C /tmp/safety ./cmd/kubectl-safety
  script:
    # The plugin also runs under its own name, without kubectl.
    - kubectl-safety preflight -f manifests/ --report junit=safety.xml --report html=safety.html
  artifacts:
    when: always
    paths: [safety.html]
    reports:
      junit: safety.xml
