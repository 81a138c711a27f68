apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: belay-objects
actions:
  backup:
    phases:
    - name: save
      func: BackupObjects
      args:
        excludeKinds: '{{ index .Options "excludeKinds" }}'
  restore:
    optionNames: [stage, servers, held, withData, withoutData, storageClass, waitForReady, dryRun, allow, isolate]
    phases:
    - name: objects
      func: RestoreObjects
      args:
        stage: '{{ index .Options "stage" }}'
        servers: '{{ index .Options "servers" }}'
        withData: '{{ index .Options "withData" }}'
        held: '{{ index .Options "held" }}'
        withoutData: '{{ index .Options "withoutData" }}'
        storageClass: '{{ index .Options "storageClass" }}'
        waitForReady: '{{ index .Options "waitForReady" }}'
        dryRun: '{{ index .Options "dryRun" }}'
        allow: '{{ index .Options "allow" }}'
        isolate: '{{ index .Options "isolate" }}'
  verify:
    optionNames: []
    phases:
    - name: drill
      func: DrillObjects
