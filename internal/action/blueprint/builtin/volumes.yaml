apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: volumes
actions:
  backup:
    optionNames: [exclude, acceptLive, snapshot, stop, objects, root, runAsUser, runAsGroup]
    phases:
    - name: backup
      func: BackupVolumes
      args:
        exclude: '{{ index .Options "exclude" }}'
        acceptLive: '{{ index .Options "acceptLive" }}'
        snapshot: '{{ index .Options "snapshot" }}'
        stop: '{{ index .Options "stop" }}'
        root: &root '{{ index .Options "root" }}'
        runAsUser: &user '{{ index .Options "runAsUser" }}'
        runAsGroup: &group '{{ index .Options "runAsGroup" }}'
  restore:
    optionNames: [root, runAsUser, runAsGroup, size, storageClass, streams, waitForReady]
    phases:
    - name: stop
      func: StopWorkloads
      args:
        root: *root
        runAsUser: *user
        runAsGroup: *group
        size: '{{ index .Options "size" }}'
        storageClass: '{{ index .Options "storageClass" }}'
        streams: '{{ index .Options "streams" }}'
    - name: restore
      func: RestoreVolumes
      args: {root: *root, runAsUser: *user, runAsGroup: *group}
    - name: start
      func: StartWorkloads
      args:
        waitForReady: '{{ index .Options "waitForReady" }}'
    deferPhase:
      name: resume
      func: ResumeWorkloads
  verify:
    optionNames: [root, scratch, size, storageClass]
    phases:
    - name: drill
      func: DrillFiles
      args: {root: *root}
