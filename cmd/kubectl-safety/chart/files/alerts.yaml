# These suit one cluster or a fleet, and `watch` or scheduled scans. docs/alerts.md describes them.
groups:
  - name: kubectl-safety
    # The monitor needs up to 85 s to prove a finding, which leaves 35 s of two minutes for a scrape and for this.
    interval: 10s
    rules:
      # A replica that cannot see the cluster keeps its last findings. Those count only while no other sees all of it.
      - record: kubectl_safety:current_findings
        expr: |
          kubectl_safety_findings > 0
            unless on (cluster, job, instance) (
              kubectl_safety_watch_connected == 0 and on (cluster, job) kubectl_safety_scan_complete == 1
            )
      # One series for each open finding, however many replicas report it and however they are scraped.
      # - Without honor_labels, `namespace` and `node` may be the monitor's own. So the namespace is read from `object`,
      #   and the node is kept only for the harms, which always have one.
      # - A Pushgateway keeps the last finding_info after a clean scan, so the count has to agree.
      # - While the monitor restarts, its findings stay open for up to 15 minutes.
      - record: kubectl_safety:open_finding
        expr: |
          max by (cluster, id, rule, severity, harm, namespace, object, node) (
            label_replace(label_replace(label_replace(
              kubectl_safety_finding_info
                * on (cluster, job, instance, id) group_left (harm)
                  max by (cluster, job, instance, id, harm) (kubectl_safety_finding_harm)
                and on (cluster, job, instance, rule, severity) kubectl_safety:current_findings,
              "namespace", "$1", "object", "(?:[^/]*/([^/]*)/)?.*"),
              "node", "$1", "exported_node", "(.+)"),
              "node", "", "harm", "other")
          )
          or (
            kubectl_safety:open_finding
              and on (cluster) last_over_time(kubectl_safety_scan_timestamp_seconds[15m])
              unless on (cluster) kubectl_safety_scan_timestamp_seconds
          )
      - record: kubectl_safety:omitted_findings
        expr: |
          max by (cluster, rule, severity, harm) (
            kubectl_safety_findings_omitted > 0
              and on (cluster, job, instance, rule, severity) kubectl_safety:current_findings
          )

      # The monitor has checked each finding twice, so there is no `for`. The last line is for a release without finding_info.
      - alert: KubectlSafetyCritical
        expr: |
          max without (severity) (kubectl_safety:open_finding{severity="critical"} or kubectl_safety:open_finding{harm!="other"})
          or max without (severity) (kubectl_safety:omitted_findings{severity="critical"} or kubectl_safety:omitted_findings{harm!="other"})
          or (max by (cluster, rule) (kubectl_safety:current_findings{severity="critical"}) unless on (cluster, rule) kubectl_safety:open_finding)
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            {{ if not $labels.id }}{{ $labels.rule }} has {{ $value }} findings that have no alert of their own.
            {{- else if eq $labels.harm "runs-twice" }}{{ $labels.object }} may be running twice.
            {{- else if eq $labels.harm "two-writers" }}{{ $labels.object }} has more than one writer.
            {{- else if eq $labels.harm "dead-node" }}{{ $labels.object }} is stateful, and its node {{ $labels.node }} has stopped reporting.
            {{- else }}{{ $labels.object }} has a critical finding of {{ $labels.rule }}.{{ end }}
          description: Run the command before you delete or restart anything. The command shows the evidence and what to do. If the finding is gone by then, read the monitor's log.
          command: >-
            {{ if eq $labels.rule "identity.force-deleted" -}}
            kubectl logs --namespace kubectl-safety --selector app.kubernetes.io/name=kubectl-safety --tail=-1 | grep -F -A 15 {{ $labels.rule }}
            {{- else }}kubectl safety scan --rules {{ $labels.rule }} -o wide{{ end }}
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/rules.md#{{ reReplaceAll "[.]" "" $labels.rule }}

      # This is for what opened and resolved between two scrapes. The offset lets a finding that is still open show up first.
      - alert: KubectlSafetyCritical
        expr: |
          max by (cluster, rule) (increase(kubectl_safety_findings_opened_total{severity="critical"}[15m] offset 1m)) > 0
          unless max by (cluster, rule) (max_over_time(kubectl_safety_findings{severity="critical"}[17m])) > 0
        labels: {severity: critical, transient: "true"}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            {{ $labels.rule }} had a critical finding that ended before it was scraped.
          description: The monitor's log names the affected object. Check that object's data.
          command: kubectl logs --namespace kubectl-safety --selector app.kubernetes.io/name=kubectl-safety --tail=-1 | grep -F -A 15 {{ $labels.rule }}
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/rules.md#{{ reReplaceAll "[.]" "" $labels.rule }}

      # The last part is for a rule that always has warnings, none of which lasts, as when its pods keep being replaced.
      - alert: KubectlSafetyWarning
        expr: |
          kubectl_safety:open_finding{severity="warning", harm="other"}
          or kubectl_safety:omitted_findings{severity="warning", harm="other"}
          or (
            max by (cluster, rule) (kubectl_safety:current_findings{severity="warning"})
              unless on (cluster, rule) (kubectl_safety:open_finding{severity="warning"} and kubectl_safety:open_finding offset 25m)
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            {{ if $labels.id }}{{ $labels.object }} has had a warning of {{ $labels.rule }} for 30 minutes.
            {{- else }}{{ $labels.rule }} has {{ $value }} warnings that have no alert of their own.{{ end }}
          description: The command shows the evidence and what to do.
          command: >-
            {{ if eq $labels.rule "identity.force-deleted" -}}
            kubectl logs --namespace kubectl-safety --selector app.kubernetes.io/name=kubectl-safety --tail=-1 | grep -F -A 15 {{ $labels.rule }}
            {{- else }}kubectl safety scan --rules {{ $labels.rule }} -o wide{{ end }}
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/rules.md#{{ reReplaceAll "[.]" "" $labels.rule }}

  # Without these, a cluster that cannot be seen would pass for a healthy one.
  - name: kubectl-safety-monitor
    interval: 30s
    rules:
      # 1. A watch has reported within a day, and now no replica sees the cluster, or none gets an answer from any kubelet.
      # 2. Every target is down, and none has ever answered. `count` has no cluster label, so it hides only an `up` without one.
      # 3. There is no target at all. With a Pushgateway, that may be a CronJob before its first run.
      # A series that stops without a stale marker lingers for 5 minutes, so `for` must be less than 5 more.
      - alert: KubectlSafetyBlind
        expr: |
          (
            group by (cluster) (last_over_time(kubectl_safety_watch_connected[1d]))
              unless on (cluster) (
                kubectl_safety_watch_connected == 1
                  unless on (cluster, job, instance) (
                    kubectl_safety_inspected_nodes == 0
                      and on (cluster, job, instance) kubectl_safety_rule_status{rule="identity.duplicate", status="incomplete"}
                  )
              )
          )
          or (
            max by (cluster) (up{job=~".*kubectl-safety.*"}) == 0
              unless on (cluster) count(last_over_time(kubectl_safety_watch_connected[1d]))
          )
          or (
            absent_over_time(kubectl_safety_scan_complete[1d])
              unless on () last_over_time(pushgateway_build_info[1h])
              unless on () up{job=~".*kubectl-safety.*"} == 0
          )
        for: 4m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            kubectl safety watch is not running, is not scraped, or cannot reach the API server or any kubelet.
          description: A pod that runs twice would raise no alert now. The log of the monitor says why.
          command: kubectl logs --namespace kubectl-safety --selector app.kubernetes.io/name=kubectl-safety --tail=50 --prefix
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/alerts.md#when-the-monitor-cannot-see

      # One replica that is complete is enough.
      - alert: KubectlSafetyIncomplete
        expr: min by (cluster) (max by (cluster, job) (kubectl_safety_scan_complete)) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            Some rules could not be checked for 30 minutes.
          description: Run the command to see what could not be checked, such as an unreachable node. If your own scan is complete, the monitor is missing a permission or network access, and its log says which.
          command: kubectl safety scan -o wide
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/alerts.md#when-the-monitor-cannot-see

      - alert: KubectlSafetyDuplicatesUnchecked
        expr: |
          max by (cluster) (kubectl_safety_scan_timestamp_seconds)
          unless on (cluster) kubectl_safety_rule_status{rule="identity.duplicate", status="ran"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            Duplicate pods have not been checked on every node for 30 minutes.
          description: A kubelet does not answer, or the monitor may not query kubelets. The monitor's log says which.
          command: kubectl safety scan --rules identity.duplicate -o wide
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/alerts.md#when-the-monitor-cannot-see

      # A cluster that has reported within the last day must not fall silent behind the others.
      # A new CronJob, or one whose Pushgateway has restarted, needs 15 minutes and a scan, hence the long `for`.
      - alert: KubectlSafetyNotRunning
        expr: |
          time() - max by (cluster) (max_over_time(kubectl_safety_scan_timestamp_seconds[1d])) > 45 * 60
          or absent(kubectl_safety_scan_timestamp_seconds)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster {{ . }}: {{ end -}}
            Scans have stopped, or their results do not reach Prometheus.
          description: Check whether the monitor's pods start and finish.
          command: kubectl get pods,jobs --namespace kubectl-safety
          runbook_url: https://github.com/kubectl-safety/kubectl-safety/blob/main/docs/alerts.md#when-the-monitor-cannot-see
