# This needs only that Prometheus scrapes each kubelet's /metrics. docs/alerts.md has its limits.
groups:
  - name: kubectl-safety-kubelets
    interval: 30s
    rules:
      # A kubelet has this series for each running container, with the pod's UID. Two UIDs under one name are two copies.
      # - A static pod's UID is a hash. Only one node ever has its name.
      # - In a normal hand-over the two overlap for one scrape. Remote write and federation can leave
      #   the old series behind for 5 minutes, so only samples that are newer than `for` count.
      # - Without honor_labels, the pod's own labels are the exported ones.
      - alert: KubectlSafetyKubeletDuplicate
        expr: |
          count by (cluster, namespace, pod) (
            group by (cluster, namespace, pod, uid) (
              label_replace(label_replace(
                time() - timestamp(kubelet_container_log_filesystem_used_bytes{uid!~"[0-9a-f]{32}"}) < 90,
                "namespace", "$1", "exported_namespace", "(.+)"),
                "pod", "$1", "exported_pod", "(.+)")
            )
          ) > 1
        for: 2m
        labels: {severity: critical, rule: identity.duplicate, harm: runs-twice}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            pod/{{ $labels.namespace }}/{{ $labels.pod }} is running {{ $value }} times, although the API has at most one.
          description: Do not delete the pod by name, because that stops the healthy copy. The command shows which copy to stop.
          command: kubectl safety scan --rules identity.duplicate -o wide
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/rules.md#identityduplicate
