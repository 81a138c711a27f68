{{- if ne .Chart.Version "1.0.0" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  backoffLimit: 0
  template:
    spec:
      {{- include "pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
      - {{ include "container" . | indent 8 | trim }}
        command: [sh, -c, '{{ include "psql" . }} -c "$0"', {{ .Files.Get (printf "migrations/%s.sql" .Chart.Version) | toJson }}]
{{- end }}
