apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: belay-objects
actions:
  backup:
    phases:
    - name: save
      func: BackupObjects
  restore:
    optionNames: [stage, servers, storageClass, waitForReady]
    phases:
    - name: objects
      func: RestoreObjects
      args:
        stage: '{{ index .Options "stage" }}'
        servers: '{{ index .Options "servers" }}'
        storageClass: '{{ index .Options "storageClass" }}'
        waitForReady: '{{ index .Options "waitForReady" }}'
