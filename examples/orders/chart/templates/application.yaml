apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}, version: {{ .Chart.Version }}}}
    spec:
      {{- include "pod" . | nindent 6 }}
      containers:
      - {{ include "container" . | indent 8 | trim }}
        command:
        - sh
        - -c
        - |
          trap exit TERM
          until {{ include "psql" . }} -c 'SELECT count(address) FROM orders'; do sleep 1; done
          touch /tmp/ready
          sleep infinity & wait
        readinessProbe: {exec: {command: [test, -e, /tmp/ready]}, periodSeconds: 2}
