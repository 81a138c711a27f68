apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}-db}
spec:
  selector: {app: {{ .Release.Name }}-db}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Release.Name }}-db}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}-db}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}-db}}
    spec:
      {{- include "pod" . | nindent 6 }}
      containers:
      - {{ include "container" . | indent 8 | trim }}
        command:
        - sh
        - -ec
        - |
          if [ ! -d /data/pg ]; then
            rm -rf /data/new
            echo "$PGPASSWORD" >/tmp/password
            initdb -D /data/new -U postgres --pwfile /tmp/password --auth scram-sha-256 --no-sync
            echo 'host all all all scram-sha-256' >>/data/new/pg_hba.conf
            echo {{ .Files.Get "migrations/1.0.0.sql" | trim | squote }} | postgres --single -D /data/new postgres
            mv /data/new /data/pg
          fi
          chmod 700 /data/pg
          exec postgres -D /data/pg -h '*' -k /tmp {{ .Values.serverArgs }}
        readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
