# k9s plugins. None of them writes to the cluster.
# Save this as ~/.config/k9s/plugins/kubectl-safety.yaml; `k9s info` shows where your configuration is.
# Names are passed as arguments, so the shell never reads them as code.
plugins:
  safety-inspect:
    shortCut: Shift-Y
    description: Safety inspect
    scopes: [pods, persistentvolumeclaims, deployments, statefulsets, daemonsets]
    command: sh
    args:
      - -c
      - env "$@" 2>&1 | less -R -+F
      - sh
      - KUBECONFIG=$KUBECONFIG
      - kubectl
      - safety
      - inspect
      - $RESOURCE_NAME/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT
      - --color=always
  safety-inspect-cluster:
    shortCut: Shift-Y
    description: Safety inspect
    scopes: [nodes, persistentvolumes]
    command: sh
    args:
      - -c
      - env "$@" 2>&1 | less -R -+F
      - sh
      - KUBECONFIG=$KUBECONFIG
      - kubectl
      - safety
      - inspect
      - $RESOURCE_NAME/$NAME
      - --context=$CONTEXT
      - --color=always
  safety-scan:
    shortCut: Shift-Y
    description: Safety scan
    scopes: [namespaces]
    command: sh
    args:
      - -c
      - env "$@" 2>&1 | less -R -+F
      - sh
      - KUBECONFIG=$KUBECONFIG
      - kubectl
      - safety
      - scan
      - --namespace=$NAME
      - --context=$CONTEXT
      - --color=always
