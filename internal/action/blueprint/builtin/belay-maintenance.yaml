apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: belay-maintenance
actions:
  forget:
    optionNames: [backup, force, schedule]
    phases:
    - name: forget
      func: ForgetBackups
      args:
        backup: '{{ index .Options "backup" }}'
        force: '{{ index .Options "force" }}'
        schedule: '{{ index .Options "schedule" }}'
  prune:
    optionNames: [host, tags, keepLast, keepHourly, keepDaily, keepWeekly, keepMonthly, keepYearly]
    phases:
    - name: prune
      func: PruneRepository
      args:
        host: '{{ index .Options "host" }}'
        tags: '{{ index .Options "tags" }}'
        keepLast: '{{ index .Options "keepLast" }}'
        keepHourly: '{{ index .Options "keepHourly" }}'
        keepDaily: '{{ index .Options "keepDaily" }}'
        keepWeekly: '{{ index .Options "keepWeekly" }}'
        keepMonthly: '{{ index .Options "keepMonthly" }}'
        keepYearly: '{{ index .Options "keepYearly" }}'
  check:
    optionNames: [readData]
    phases:
    - name: check
      func: VerifyRepository
      args:
        readData: '{{ index .Options "readData" }}'
  identify:
    optionNames: [round, mark]
    phases:
    - name: identify
      func: IdentifyRepository
      args:
        round: '{{ .Options.round }}'
        mark: '{{ index .Options "mark" }}'
  read:
    optionNames: []
    phases:
    - name: read
      func: ReadBackup
  look:
    optionNames: []
    phases:
    - name: look
      func: LookInside
  moment:
    optionNames: [at]
    phases:
    - name: find
      func: FindMoment
      args:
        at: '{{ .Options.at }}'
  copy:
    optionNames: [schedule]
    phases:
    - name: copy
      func: CopyBackups
      args:
        schedule: '{{ index .Options "schedule" }}'
  addPassword:
    optionNames: []
    phases:
    - name: add
      func: AddPassword
  removePassword:
    optionNames: []
    phases:
    - name: remove
      func: RemovePassword
