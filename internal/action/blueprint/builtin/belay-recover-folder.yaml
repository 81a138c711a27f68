apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: belay-recover-folder
actions:
  restore:
    optionNames: [at, serverArgs, scratch]
    phases:
    - name: recover
      func: Task
      args:
        command: [kando, database, postgres, recover]
        env: {OPTIONS: '{{ toJson .Options }}', BELAY_DATA_DIRECTORY: '{{ .Restore.To }}'}
        announcesWrites: true
        scratch: true
