# These suit one cluster or a fleet, and `watch` or scheduled scans.
groups:
  - name: kubectl-safety
    rules:
      # The second line catches what opened and resolved between two scrapes.
      - alert: KubectlSafetyCritical
        expr: |
          sum by (cluster, rule) (kubectl_safety_findings{severity="critical"}) > 0
          or sum by (cluster, rule) (increase(kubectl_safety_findings_opened_total{severity="critical"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "On cluster {{ $labels.cluster }}, run: kubectl safety scan --rules {{ $labels.rule }} -o wide"
      - alert: KubectlSafetyWarning
        expr: sum by (cluster, rule) (kubectl_safety_findings{severity="warning"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "On cluster {{ $labels.cluster }}, run: kubectl safety scan --rules {{ $labels.rule }} -o wide"
      # Without the rest, a cluster that cannot be seen would pass for a healthy one.
      - alert: KubectlSafetyIncomplete
        expr: min by (cluster) (kubectl_safety_scan_complete) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some rule could not tell. The log says why.
      - alert: KubectlSafetyDuplicatesUnchecked
        expr: |
          max by (cluster) (kubectl_safety_scan_timestamp_seconds)
          unless on (cluster) kubectl_safety_rule_status{rule="identity.duplicate", status="ran"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Duplicate pods are not being checked on every node. Bind the role of `kubectl safety rbac --kubelets`, or see the log.
      # A cluster that has reported within the last day must not fall silent behind the others.
      - alert: KubectlSafetyNotRunning
        expr: |
          time() - max by (cluster) (max_over_time(kubectl_safety_scan_timestamp_seconds[1d])) > 3600
          or absent(kubectl_safety_scan_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No scan has finished for over an hour.
