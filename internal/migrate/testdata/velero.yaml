apiVersion: v1
items:
- apiVersion: velero.io/v1
  kind: Schedule
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"velero.io/v1","kind":"Schedule"}
    creationTimestamp: "2026-03-02T09:14:07Z"
    generation: 212
    labels:
      team: platform
    name: nightly
    namespace: velero
    resourceVersion: "884213"
    uid: 0b6f3c1e-52d7-4a80-9c55-7e1d2f6a4b39
  spec:
    schedule: CRON_TZ=Europe/Zurich 30 2 * * *
    skipImmediately: false
    template:
      csiSnapshotTimeout: 0s
      excludedNamespaces:
      - kube-system
      hooks: {}
      includedNamespaces:
      - '*'
      itemOperationTimeout: 0s
      metadata: {}
      ttl: 336h0m0s
    useOwnerReferencesInBackup: false
  status:
    lastBackup: "2026-09-30T00:30:12Z"
    phase: Enabled
- apiVersion: velero.io/v1
  kind: Schedule
  metadata:
    name: shop
    namespace: velero
  spec:
    paused: true
    schedule: '@every 6h'
    template:
      defaultVolumesToFsBackup: true
      includedNamespaces:
      - shop
      labelSelector:
        matchLabels:
          app: web
      storageLocation: offsite
      ttl: 0s
- apiVersion: velero.io/v1
  kind: BackupStorageLocation
  metadata:
    labels:
      component: velero
    name: main
    namespace: velero
  spec:
    accessMode: ReadWrite
    config:
      region: north
      s3ForcePathStyle: "true"
      s3Url: https://s3.example.com
    credential:
      key: cloud
      name: cloud-credentials
    default: true
    objectStorage:
      bucket: backups
      caCert: Y2FuYXJ5
      prefix: prod
    provider: aws
  status:
    phase: Available
- apiVersion: velero.io/v1
  kind: BackupStorageLocation
  metadata:
    name: offsite
    namespace: velero
  spec:
    objectStorage:
      bucket: far
    provider: velero.io/gcp
- apiVersion: velero.io/v1
  kind: VolumeSnapshotLocation
  metadata:
    name: disks
    namespace: velero
  spec:
    provider: aws
kind: List
metadata:
  resourceVersion: ""
