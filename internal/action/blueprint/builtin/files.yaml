apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: files
actions:
  backup:
    optionNames: [exclude, acceptLive, ignoreInode]
    phases:
    - name: backup
      func: BackupFiles
      args:
        path: '{{ .Path }}'
        exclude: '{{ index .Options "exclude" }}'
        acceptLive: '{{ index .Options "acceptLive" }}'
        ignoreInode: '{{ index .Options "ignoreInode" }}'
  restore:
    optionNames: [exclude, acceptLive, ignoreInode] # carried over from the backup, and not used
    phases:
    - name: restore
      func: RestoreFiles
      args:
        path: >-
          {{ if not .Restore.To }}{{ or .Path (fail "a restore needs a target or a destination") }}{{ end }}
  verify:
    optionNames: [scratch, serverArgs, acceptUnopened]
    phases:
    - name: drill
      func: DrillFiles
