{{- define "pod" -}}
terminationGracePeriodSeconds: 5
enableServiceLinks: false
securityContext: {runAsUser: 65534, runAsGroup: 65534, fsGroup: 65534, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "container" -}}
name: app
image: {{ .Values.image }}
securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
env:
- {name: PGUSER, value: postgres}
- {name: PGPASSWORD, valueFrom: &password {secretKeyRef: {name: {{ .Values.secret }}, key: password}}}
- {name: POSTGRES_PASSWORD, valueFrom: *password}
{{- end }}

{{- define "psql" -}}
psql -h {{ .Release.Name }}-db -v ON_ERROR_STOP=1 -qAt
{{- end }}
