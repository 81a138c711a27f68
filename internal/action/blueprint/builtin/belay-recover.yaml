apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: belay-recover
actions:
  restore:
    optionNames: [at, directory, serverArgs, container, image, root, runAsUser, runAsGroup, scratch, size, storageClass, snapshot, waitForReady]
    phases:
    - name: recover
      func: PrepareRecovery
      args:
        root: &root '{{ index .Options "root" }}'
        runAsUser: &user '{{ index .Options "runAsUser" }}'
        runAsGroup: &group '{{ index .Options "runAsGroup" }}'
    - name: stop
      func: StopWorkloads
      args:
        root: *root
        runAsUser: *user
        runAsGroup: *group
        size: '{{ index .Options "size" }}'
        storageClass: '{{ index .Options "storageClass" }}'
    - name: swap
      func: FinishRecovery
      args: {root: *root, runAsUser: *user, runAsGroup: *group}
    - name: start
      func: StartWorkloads
      args:
        waitForReady: '{{ index .Options "waitForReady" }}'
    deferPhase:
      name: resume
      func: ResumeWorkloads
