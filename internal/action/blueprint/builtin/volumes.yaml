apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: volumes
actions:
  backup:
    optionNames: [exclude, acceptLive, ignoreInode, snapshot, keepSnapshots, stop, hooks, dump, objects, excludeKinds, root, runAsUser, runAsGroup, user, secret, secretKey, port, tls]
    phases:
    - name: backup
      func: BackupVolumes
      args:
        exclude: '{{ index .Options "exclude" }}'
        acceptLive: '{{ index .Options "acceptLive" }}'
        ignoreInode: '{{ index .Options "ignoreInode" }}'
        snapshot: '{{ index .Options "snapshot" }}'
        keepSnapshots: '{{ index .Options "keepSnapshots" }}'
        hooks: '{{ index .Options "hooks" }}'
        dump: '{{ or (index .Options "dump") "true" }}'
        stop: '{{ index .Options "stop" }}'
        root: &root '{{ index .Options "root" }}'
        runAsUser: &user '{{ index .Options "runAsUser" }}'
        runAsGroup: &group '{{ index .Options "runAsGroup" }}'
  restore:
    optionNames: [root, runAsUser, runAsGroup, size, storageClass, streams, waitForReady, snapshot, load, live, user, secret, secretKey, port, tls]
    phases:
    - name: stop
      func: StopWorkloads
      if: &files '{{ ne (index .Options "load") "only" }}'
      args:
        root: *root
        runAsUser: *user
        runAsGroup: *group
        size: '{{ index .Options "size" }}'
        storageClass: '{{ index .Options "storageClass" }}'
        streams: '{{ index .Options "streams" }}'
        live: '{{ index .Options "live" }}'
    - name: restore
      func: RestoreVolumes
      if: *files
      args: {root: *root, runAsUser: *user, runAsGroup: *group}
    - name: start
      func: StartWorkloads
      if: *files
      args:
        waitForReady: &wait '{{ index .Options "waitForReady" }}'
    - name: load
      func: LoadDump
      args: {waitForReady: *wait, root: *root, runAsUser: *user, runAsGroup: *group}
    deferPhase:
      name: resume
      func: ResumeWorkloads
  verify:
    optionNames: [root, scratch, size, storageClass, query, queryDatabase, serverArgs, acceptUnopened, container, image]
    phases:
    - name: drill
      func: DrillFiles
      args: {root: *root}
    - name: databases
      func: DrillDatabases
      args: {root: *root}
