{{- $access := include "kubectl-safety.access" . }}
{{- $files := include "kubectl-safety.files" . }}
{{- $recordings := .Values.recordings }}
{{- if and .Values.kubelets.ca .Values.kubelets.insecureTLS }}
{{- fail "kubelets.insecureTLS would ignore kubelets.ca. Remove one of them." }}
{{- end }}

{{- $annotations := dict }}
{{- if $files }}
{{- /* watch reads its files only once, so a change must replace the pods. */}}
{{- $_ := set $annotations "checksum/files" (sha256sum $files) }}
{{- end }}
{{- if not .Values.podMonitor.enabled }}
{{- $_ := set $annotations "prometheus.io/scrape" "true" }}
{{- $_ := set $annotations "prometheus.io/port" "9090" }}
{{- end }}
{{- if $recordings.enabled }}
{{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "recordings" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kubectl-safety.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubectl-safety.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "kubectl-safety.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kubectl-safety.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with mergeOverwrite $annotations (.Values.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "kubectl-safety.name" . | quote }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      # Unlike a required anti-affinity, this lets replicas share a node when no other node takes pods.
      topologySpreadConstraints:
        {{- range $key, $otherwise := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
        - topologyKey: {{ $key }}
          whenUnsatisfiable: {{ $otherwise }}
          maxSkew: 1
          # A cordoned or unreachable node does not count as a place for a replica.
          nodeTaintsPolicy: Honor
          # The pods that a rollout is about to remove do not count either.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "kubectl-safety.selector" $ | nindent 14 }}
        {{- end }}
      tolerations:
        {{- range list "not-ready" "unreachable" }}
        - key: node.kubernetes.io/{{ . }}
          operator: Exists
          effect: NoExecute
          tolerationSeconds: {{ int $.Values.tolerationSeconds }}
        {{- end }}
        {{- with .Values.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      containers:
        - name: watch
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ quote .Values.image.pullPolicy }}
          args:
            - watch
            - --output=wide
            - --listen=:9090
            {{- with .Values.clusterName }}
            - {{ print "--cluster-label=" . | quote }}
            {{- end }}
            {{- if eq $access "off" }}
            - --kubelets=off
            {{- else }}
            - {{ print "--kubelet-access=" $access | quote }}
            {{- end }}
            {{- if and (eq $access "direct") .Values.kubelets.ca }}
            - --kubelet-ca=/etc/kubectl-safety/kubelet-ca.pem
            {{- end }}
            {{- if and (eq $access "direct") .Values.kubelets.insecureTLS }}
            - --kubelet-insecure-tls
            {{- end }}
            {{- if .Values.events }}
            - --events
            {{- end }}
            {{- if .Values.ignoreFile }}
            - --ignore-file=/etc/kubectl-safety/ignore.yaml
            {{- end }}
            {{- if $recordings.enabled }}
            - --record=/recordings
            - --record-limit={{ int $recordings.limitMiB }}Mi
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 9090
          # watch reconnects by itself, and a restart would forget the open findings, so there is no liveness probe.
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 5
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $files $recordings.enabled }}
          volumeMounts:
            {{- if $files }}
            - name: files
              mountPath: /etc/kubectl-safety
              readOnly: true
            {{- end }}
            {{- if $recordings.enabled }}
            - name: recordings
              mountPath: /recordings
            {{- end }}
      volumes:
        {{- if $files }}
        - name: files
          configMap:
            name: {{ include "kubectl-safety.name" . | quote }}
        {{- end }}
        {{- if $recordings.enabled }}
        # The replicas would share a PVC, and it could stay attached to the node that has failed.
        - name: recordings
          emptyDir:
            # The kubelet evicts a pod that exceeds this, and it counts whole blocks, so leave room.
            sizeLimit: {{ mul 2 (int $recordings.limitMiB) }}Mi
        {{- end }}
      {{- end }}
