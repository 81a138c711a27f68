{{- define "belay.monitoring" -}}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "belay.labels" . | nindent 2 }}
  {{- with .Values.metrics.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- if and (not .Values.metrics.enabled) (or .Values.metrics.podMonitor .Values.metrics.alerts) }}
{{- fail "metrics.podMonitor and metrics.alerts need metrics.enabled" }}
{{- end }}
{{- if .Values.metrics.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: belay
  {{- include "belay.monitoring" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "belay.selector" . | nindent 6 }}
  podMetricsEndpoints:
  # The label namespace is that of the object, and not that of the operator.
  - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.metrics.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: belay
  {{- include "belay.monitoring" . | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.metrics.grafana }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: belay-grafana
  {{- include "belay.monitoring" . | nindent 2 }}
    grafana_dashboard: '1'
data:
  belay.json: {{ .Files.Get "monitoring/grafana.json" | quote }}
{{- end }}
