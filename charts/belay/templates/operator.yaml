apiVersion: v1
kind: ServiceAccount
metadata:
  name: belay-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "belay.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: belay
  namespace: {{ .Release.Namespace }}
  labels: {{- include "belay.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "belay.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "belay.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: belay-operator
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "belay.selector" . | nindent 12 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: belay
        image: {{ quote .Values.image }}
        imagePullPolicy: {{ .Values.imagePullPolicy }}
        args:
        - serve
        - --namespace={{ .Release.Namespace }}
        - {{ printf "--image=%s" .Values.image | quote }}
        - --image-pull-policy={{ .Values.imagePullPolicy }}
        - {{ printf "--worker-pod-override=%s" (toJson .Values.workerPodOverride) | quote }}
        {{- range $key, $value := .Values.workerPodLabels }}
        - {{ printf "--worker-pod-label=%s=%v" $key $value | quote }}
        {{- end }}
        {{- range $key, $value := .Values.workerPodAnnotations }}
        - {{ printf "--worker-pod-annotation=%s=%v" $key $value | quote }}
        {{- end }}
        - --max-scheduled-runs={{ .Values.maxScheduledRuns | int }}
        - --module-workers={{ .Values.moduleWorkers | int }}
        {{- with .Values.maintenance }}
        - {{ printf "--prune-schedule=%s" .pruneSchedule | quote }}
        - {{ printf "--check-schedule=%s" .checkSchedule | quote }}
        - {{ printf "--maintenance-window=%s" .window | quote }}
        - {{ printf "--maintenance-time-zone=%s" .timeZone | quote }}
        - {{ printf "--maintenance-timeout=%s" .timeout | quote }}
        {{- end }}
        - --probe-address=:8081
        {{- if .Values.metrics.enabled }}
        - --metrics-address=:8080
        {{- end }}
        {{- with .Values.installationID }}
        - {{ printf "--installation-id=%s" . | quote }}
        {{- end }}
        env:
        - {name: BELAY_AMBIENT_CREDENTIALS, value: {{ quote .Values.ambientCredentials }}}
        {{- range $name, $value := .Values.env }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
        ports:
        - {name: probes, containerPort: 8081}
        {{- if .Values.metrics.enabled }}
        - {name: metrics, containerPort: 8080}
        {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: probes}
          periodSeconds: 1
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          periodSeconds: 2
          timeoutSeconds: 5
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
