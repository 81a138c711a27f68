apiVersion: k8up.io/v1
kind: Schedule
metadata:
  name: nightly
  namespace: shop
  labels:
    team: checkout
spec:
  failedJobsHistoryLimit: 5
  successfulJobsHistoryLimit: 5
  podConfigRef:
    name: workers
  resourceRequirementsTemplate:
    limits:
      memory: 1Gi
  backend:
    repoPasswordSecretRef:
      name: vault
      key: phrase
    s3:
      endpoint: https://s3.example.com
      bucket: shop-backups
      accessKeyIDSecretRef:
        name: store
        key: id
      secretAccessKeySecretRef:
        name: store
        key: secret
    tlsOptions:
      caCert: /trust/root.pem
    volumeMounts:
    - name: trust
      mountPath: /trust
  backup:
    schedule: '15 1 * * *'
    activeDeadlineSeconds: 7200
    volumes: &volumes
    - name: trust
      secret:
        secretName: store-ca
        items:
        - key: ca.crt
          path: root.pem
  prune:
    schedule: '0 4 * * 0'
    volumes: *volumes
    retention:
      keepLast: 3
      keepMonthly: 6
  check:
    schedule: '0 6 1 * *'
    volumes: *volumes
---
apiVersion: k8up.io/v1
kind: PodConfig
metadata:
  name: workers
  namespace: shop
spec:
  template:
    spec:
      priorityClassName: batch
---
apiVersion: k8up.io/v1
kind: PreBackupPod
metadata:
  name: orders
  namespace: shop
spec:
  backupCommand: sh -c 'pg_dump -h db "$DATABASE"'
  fileExtension: .sql
  pod:
    spec:
      containers:
      - name: client
        image: postgres:17
        command: [sleep, infinity]
        env:
        - name: DATABASE
          value: orders
