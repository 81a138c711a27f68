---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: schedules.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Schedule
    listKind: ScheduleList
    plural: schedules
    shortNames:
    - sched
    singular: schedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.effectiveSchedules.action
      name: Schedule
      type: string
    - jsonPath: .status.nextRun
      name: Next
      type: string
    - jsonPath: .status.lastRun.state
      name: Last
      type: string
    - jsonPath: .status.lastSuccess
      name: Success
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drilled")].status
      name: Drilled
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Schedule runs an action repeatedly, and creates one ActionSet
          for each run.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ScheduleSpec says what to run, and when.
            properties:
              action:
                description: Action is one call of a Blueprint's action.
                properties:
                  artifacts:
                    additionalProperties:
                      description: Artifact is what one action hands to a later one.
                      properties:
                        keyValue:
                          additionalProperties:
                            type: string
                          type: object
                        kopiaSnapshot:
                          type: string
                      type: object
                    description: Artifacts are the input artifacts.
                    type: object
                  backup:
                    description: Backup is the id of the backup that the action reads.
                      The default is the object's latest good backup.
                    type: string
                  blueprint:
                    description: Blueprint names a Blueprint in this namespace or,
                      if there is none of that name, a built-in Blueprint.
                    minLength: 1
                    type: string
                  configMaps:
                    additionalProperties:
                      description: |-
                        ObjectReference names an object or, with the kind Path, a file or directory.
                        A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                      properties:
                        apiVersion:
                          description: APIVersion is GROUP/VERSION or, if group is
                            set, the bare version.
                          type: string
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace defaults to that of the ActionSet.
                          type: string
                        resource:
                          type: string
                      required:
                      - name
                      type: object
                    type: object
                  copyFrom:
                    description: CopyFrom names the Repository of this namespace from
                      which the action copies backups into repository.
                    type: string
                  drill:
                    description: Drill declares that the action reads a backup and
                      does not touch its object. The object then need not exist.
                    type: boolean
                  inlineBlueprint:
                    description: InlineBlueprint holds a Blueprint's actions, which
                      are used instead of the named Blueprint's.
                    x-kubernetes-preserve-unknown-fields: true
                  name:
                    description: Name is the action's key in the Blueprint.
                    minLength: 1
                    type: string
                  object:
                    description: Object is what the action works on.
                    properties:
                      apiVersion:
                        description: APIVersion is GROUP/VERSION or, if group is set,
                          the bare version.
                        type: string
                      group:
                        type: string
                      kind:
                        type: string
                      name:
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace defaults to that of the ActionSet.
                        type: string
                      resource:
                        type: string
                    required:
                    - name
                    type: object
                  options:
                    additionalProperties:
                      type: string
                    type: object
                  podAnnotations:
                    additionalProperties:
                      type: string
                    description: PodAnnotations are set on each worker pod. A phase's
                      podAnnotations take precedence.
                    type: object
                  podLabels:
                    additionalProperties:
                      type: string
                    description: PodLabels are set on each worker pod. A phase's podLabels
                      take precedence.
                    type: object
                  podOverride:
                    description: PodOverride is a strategic merge patch for the spec
                      of each worker pod. It takes precedence over a phase's podOverride.
                    x-kubernetes-preserve-unknown-fields: true
                  profile:
                    description: Profile names the Profile that templates see, and
                      that Kanister's functions store to.
                    properties:
                      apiVersion:
                        description: APIVersion is GROUP/VERSION or, if group is set,
                          the bare version.
                        type: string
                      group:
                        type: string
                      kind:
                        type: string
                      name:
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace defaults to that of the ActionSet.
                        type: string
                      resource:
                        type: string
                    required:
                    - name
                    type: object
                  purpose:
                    description: Purpose declares that the action is a backup. The
                      action then fails if it stores nothing.
                    enum:
                    - manual
                    - scheduled
                    - pre-upgrade
                    - failed-state
                    type: string
                  readBack:
                    description: ReadBack reads all the data that the action has stored
                      before the backup is recorded as good.
                    type: boolean
                  repository:
                    description: Repository names a Repository of this namespace.
                    type: string
                  restore:
                    description: Restore declares that the action is a restore. An
                      action named restore is a restore even without this field.
                    properties:
                      allowIncomplete:
                        description: AllowIncomplete accepts a backup that is not
                          good.
                        type: boolean
                      delete:
                        description: Delete removes files that are not in the backup.
                        type: boolean
                      exclude:
                        description: Exclude leaves out the objects of a namespace
                          that match one of these patterns, and their data. It takes
                          precedence over include.
                        items:
                          type: string
                        type: array
                      include:
                        description: |-
                          Include restores only what matches one of these patterns. Of a volume or a directory, they choose files.
                          Of a namespace or its objects, each is KIND, KIND/NAME with * as a wildcard, or a label selector such as app=web.
                        items:
                          type: string
                        type: array
                      overwrite:
                        description: |-
                          Overwrite allows the restore to replace files, PVCs, databases and keys that hold data, and objects that have changed.
                          An empty or missing destination does not need it.
                        type: boolean
                      patches:
                        description: Patches change the objects of a namespace before
                          they are created, in order.
                        items:
                          description: ObjectPatch changes the saved objects that
                            match a pattern.
                          properties:
                            patch:
                              description: Patch is YAML or JSON. A list is a JSON
                                patch. A map is a strategic merge patch or, for a
                                custom resource, a merge patch.
                              minLength: 1
                              type: string
                            target:
                              description: Target is a pattern, as in include.
                              minLength: 1
                              type: string
                          required:
                          - patch
                          - target
                          type: object
                        maxItems: 64
                        type: array
                      skipVerify:
                        description: SkipVerify writes without reading the backup
                          back first.
                        type: boolean
                      sparse:
                        description: Sparse writes runs of zeros as holes.
                        type: boolean
                      storageClasses:
                        additionalProperties:
                          type: string
                        description: StorageClasses maps the name of a storage class
                          in the backup to the one that new PVCs get.
                        type: object
                      to:
                        description: |-
                          To is the destination: a directory or, in a cluster, pvc/NAME. A Restore also takes a workload, or namespace/NAME.
                          The default is the data's original location.
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: delete works only on a whole restore, not with include
                      rule: '!(has(self.delete) && self.delete && has(self.include))'
                  secrets:
                    additionalProperties:
                      description: |-
                        ObjectReference names an object or, with the kind Path, a file or directory.
                        A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                      properties:
                        apiVersion:
                          description: APIVersion is GROUP/VERSION or, if group is
                            set, the bare version.
                          type: string
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace defaults to that of the ActionSet.
                          type: string
                        resource:
                          type: string
                      required:
                      - name
                      type: object
                    type: object
                  stage:
                    description: Stage orders the actions if the execution is Staged.
                      Lower stages run first.
                    format: int32
                    type: integer
                required:
                - blueprint
                - name
                type: object
                x-kubernetes-validations:
                - message: restore needs a repository
                  rule: '!has(self.restore) || has(self.repository)'
                - message: purpose needs a repository
                  rule: '!has(self.purpose) || has(self.repository)'
                - message: a drill has neither restore nor purpose
                  rule: '!(has(self.drill) && self.drill && (has(self.restore) ||
                    has(self.purpose)))'
              check:
                description: Check runs in addition to the repository's global check.
                properties:
                  schedule:
                    description: Schedule has the syntax and the time zone of spec.schedule.
                      A random form stays within spec.window.
                    maxLength: 400
                    type: string
                  timeout:
                    description: Timeout is the budget of each attempt. The default
                      is 24h.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                required:
                - schedule
                type: object
              cleanupTimeout:
                description: CleanupTimeout is the budget for a deferPhase. The default
                  is 10m.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              continuous:
                description: Continuous has a PostgreSQL server's WAL collected, so
                  that the server can be recovered to any moment. Each run then makes
                  a base backup.
                properties:
                  maxRetainedWAL:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxRetainedWAL is how much WAL the server may keep for a collector that is behind. Beyond that, a gap is accepted to save its disk.
                      The default is a quarter of the workload's smallest PVC, up to 16Gi, and 1Gi for any other server.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  window:
                    description: Window is how far back every moment stays recoverable,
                      such as 7d.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                required:
                - window
                type: object
              copies:
                description: Copies are further repositories that get each good backup.
                items:
                  description: Copy is a second repository that gets each good backup
                    of a Schedule.
                  properties:
                    maxWait:
                      description: MaxWait is for how long the Schedule's own retention
                        keeps a backup that has not been copied. The default is 7d.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, such as 90s, 1h30m
                          or 7d
                        rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                          && self.matches('[1-9]')
                    repository:
                      description: Repository names a Repository of this namespace.
                      maxLength: 63
                      minLength: 1
                      type: string
                    retention:
                      description: Retention says which backups stay in the copy.
                        The default is the Schedule's own.
                      properties:
                        adopt:
                          description: Adopt puts snapshots that another program wrote,
                            such as K8up, under these rules too.
                          properties:
                            host:
                              description: Host is the host name of the snapshots.
                                K8up uses the namespace as the host name.
                              minLength: 1
                              type: string
                            paths:
                              description: Paths selects only the snapshots of these
                                paths, such as /data/PVC. By default, all paths are
                                selected.
                              items:
                                type: string
                              type: array
                            tags:
                              description: Tags selects only the snapshots that have
                                any of these tags. By default, tags do not matter.
                              items:
                                type: string
                              type: array
                          required:
                          - host
                          type: object
                        keepDaily:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepHourly:
                          description: |-
                            KeepHourly keeps the newest backup in each hour, for this number of hours that have a backup.
                            The rules for longer periods work in the same way.
                          format: int32
                          minimum: -1
                          type: integer
                        keepLast:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepMonthly:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepWeekly:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepWithin:
                          description: KeepWithin keeps all backups that were made
                            within this duration of the newest.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - message: m means minutes here and months to restic; write
                              months as days, such as 180d, and minutes like 0h30m
                            rule: '!self.matches(''^[0-9.]+m$'')'
                          - message: must be a duration above zero, such as 90s, 1h30m
                              or 7d
                            rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                              && self.matches('[1-9]')
                        keepYearly:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                      type: object
                  required:
                  - repository
                  type: object
                maxItems: 4
                type: array
                x-kubernetes-list-map-keys:
                - repository
                x-kubernetes-list-type: map
              drill:
                description: Drill restores a Schedule's newest backup into scratch
                  space, and verifies it.
                properties:
                  options:
                    additionalProperties:
                      type: string
                    description: Options are passed to the action verify. They override
                      the backup's options.
                    type: object
                  podOverride:
                    description: PodOverride replaces the podOverride of the Schedule's
                      action.
                    x-kubernetes-preserve-unknown-fields: true
                  query:
                    description: Query is a query that the restored database has to
                      answer.
                    type: string
                  schedule:
                    description: Schedule has the syntax and the time zone of spec.schedule.
                      A random form stays within spec.window.
                    maxLength: 400
                    type: string
                  timeout:
                    description: Timeout is the budget of each attempt. The default
                      is 24h.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                required:
                - schedule
                type: object
              historyLimit:
                description: HistoryLimit is how many complete ActionSets are kept,
                  and how many failed ones. The default is 3.
                format: int32
                minimum: 1
                type: integer
              immediate:
                description: Immediate starts the first run as soon as the Repository
                  is ready, and not at the first due time.
                type: boolean
              local:
                description: Local describes the environment of phases that run as
                  local processes.
                properties:
                  env:
                    additionalProperties:
                      type: string
                    description: Env holds PATH and other variables that are not secret.
                    type: object
                  envSecret:
                    description: EnvSecret names a Secret whose keys become variables.
                    type: string
                  ignoreImages:
                    description: IgnoreImages runs a phase as a local process even
                      if the phase names an image.
                    type: boolean
                  workingDir:
                    type: string
                type: object
              maintains:
                description: |-
                  Maintains names a Schedule that makes the backups, of which this one only applies retention and copies. A BackupPolicy sets it,
                  and only in Belay's own namespace. It is internal bookkeeping, not for programs.
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - name
                - namespace
                type: object
              maxAge:
                description: MaxAge is how old the last success may be before the
                  Schedule is overdue. The default is two periods.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              prune:
                description: Prune runs in addition to the repository's global prune.
                properties:
                  schedule:
                    description: Schedule has the syntax and the time zone of spec.schedule.
                      A random form stays within spec.window.
                    maxLength: 400
                    type: string
                  timeout:
                    description: Timeout is the budget of each attempt. The default
                      is 24h.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                required:
                - schedule
                type: object
              retention:
                description: |-
                  Retention is applied to this Schedule's backups after each good run, and before each prune.
                  A run that has artifacts and no backup record is removed by its Blueprint's delete action.
                properties:
                  adopt:
                    description: Adopt puts snapshots that another program wrote,
                      such as K8up, under these rules too.
                    properties:
                      host:
                        description: Host is the host name of the snapshots. K8up
                          uses the namespace as the host name.
                        minLength: 1
                        type: string
                      paths:
                        description: Paths selects only the snapshots of these paths,
                          such as /data/PVC. By default, all paths are selected.
                        items:
                          type: string
                        type: array
                      tags:
                        description: Tags selects only the snapshots that have any
                          of these tags. By default, tags do not matter.
                        items:
                          type: string
                        type: array
                    required:
                    - host
                    type: object
                  keepDaily:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepHourly:
                    description: |-
                      KeepHourly keeps the newest backup in each hour, for this number of hours that have a backup.
                      The rules for longer periods work in the same way.
                    format: int32
                    minimum: -1
                    type: integer
                  keepLast:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepMonthly:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepWeekly:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepWithin:
                    description: KeepWithin keeps all backups that were made within
                      this duration of the newest.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: m means minutes here and months to restic; write months
                        as days, such as 180d, and minutes like 0h30m
                      rule: '!self.matches(''^[0-9.]+m$'')'
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                  keepYearly:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                type: object
              retries:
                description: Retries is how often a failed run is tried again, unless
                  the next run is due first.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              schedule:
                description: Schedule is a cron line, an alias such as @daily, a random
                  form such as @daily-random, or "@every 6h".
                maxLength: 400
                type: string
              serviceAccountName:
                description: ServiceAccountName names the ServiceAccount that Belay
                  uses for the runs in a cluster. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              suspend:
                description: Suspend stops Belay from starting runs. A run that has
                  begun goes on.
                type: boolean
              timeZone:
                description: TimeZone is a name such as Europe/Zurich. The default
                  is UTC.
                type: string
              timeout:
                description: Timeout is the budget of each attempt. The default is
                  24h.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              webhooks:
                description: Webhooks are called when a run of a Schedule's action
                  has ended.
                properties:
                  onFailure:
                    description: OnFailure is called for a run that has failed, and
                      is not going to be tried again.
                    properties:
                      secretRef:
                        description: SecretRef names a Secret with any of url, authorization,
                          ca.crt, tls.crt and tls.key.
                        properties:
                          name:
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: URL can be read by whoever may view the Schedule.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must begin with http:// or https://, and hold no
                            password; put that into the Secret
                          rule: self.matches('^https?://[^/@ ]+([/?].*)?$')
                    type: object
                    x-kubernetes-validations:
                    - message: give url, or a secretRef whose Secret has the key url
                      rule: has(self.url) || has(self.secretRef)
                  onSuccess:
                    description: OnSuccess is called after each good run, so that
                      a monitor can raise an alarm when the calls stop.
                    properties:
                      secretRef:
                        description: SecretRef names a Secret with any of url, authorization,
                          ca.crt, tls.crt and tls.key.
                        properties:
                          name:
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: URL can be read by whoever may view the Schedule.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must begin with http:// or https://, and hold no
                            password; put that into the Secret
                          rule: self.matches('^https?://[^/@ ]+([/?].*)?$')
                    type: object
                    x-kubernetes-validations:
                    - message: give url, or a secretRef whose Secret has the key url
                      rule: has(self.url) || has(self.secretRef)
                type: object
              window:
                description: Window limits a random form to some hours of the day,
                  such as 22:00-05:00.
                type: string
            required:
            - action
            - schedule
            type: object
            x-kubernetes-validations:
            - message: prune, check and retention.adopt need action.repository
              rule: has(self.action.repository) || !(has(self.prune) || has(self.check)
                || has(self.retention) && has(self.retention.adopt))
            - message: continuous needs the action backup of the Blueprint postgres,
                with a repository
              rule: '!has(self.continuous) || (self.action.name == ''backup'' && self.action.blueprint
                == ''postgres'' && has(self.action.repository))'
            - message: copies need action.repository, and another Repository than
                that
              rule: '!has(self.copies) || has(self.action.repository) && self.copies.all(c,
                c.repository != self.action.repository)'
          status:
            default:
              observedGeneration: -1
            description: ScheduleStatus reports a Schedule's runs. The next run is
              derived from this status alone.
            properties:
              check:
                description: Runs is the status of one kind of a Schedule's runs,
                  such as its backups or its prunes.
                properties:
                  coveredUntil:
                    description: |-
                      CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                      It is internal bookkeeping, not for programs.
                    format: date-time
                    type: string
                  lastRun:
                    description: ScheduledRun is one attempt at the run for a due
                      time.
                    properties:
                      attempt:
                        description: Attempt counts from 1.
                        format: int32
                        type: integer
                      endTime:
                        format: date-time
                        type: string
                      error:
                        description: Failure says why something failed.
                        properties:
                          action:
                            type: string
                          lastLines:
                            description: LastLines is the end of what the phase printed,
                              with secrets masked.
                            items:
                              type: string
                            type: array
                          message:
                            description: Message names the cause and how to fix it.
                            type: string
                          phase:
                            type: string
                          reason:
                            description: Reason is the cause, in CamelCase.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      name:
                        description: Name is the name of the run's ActionSet.
                        type: string
                      scheduledTime:
                        format: date-time
                        type: string
                      series:
                        description: Series is the UID of the first attempt's ActionSet.
                          It is internal bookkeeping, not for programs.
                        type: string
                      state:
                        description: State is the state of an ActionSet, an action
                          or a phase.
                        enum:
                        - pending
                        - running
                        - complete
                        - failed
                        - skipped
                        type: string
                      uid:
                        description: UID is set once the ActionSet exists.
                        type: string
                    required:
                    - attempt
                    - name
                    - scheduledTime
                    - state
                    type: object
                  lastSuccess:
                    description: LastSuccess is the start time of the last run that
                      succeeded, and so gives the age of that run's data.
                    format: date-time
                    type: string
                  nextRun:
                    description: NextRun is left out while the Schedule is suspended
                      or not valid.
                    format: date-time
                    type: string
                type: object
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              continuous:
                description: ContinuousStatus reports the collection of WAL. It stays
                  until the server has been released.
                properties:
                  action:
                    description: Action is that of lastRun, and Generation is that
                      of the Schedule when it was named. They are internal bookkeeping,
                      not for programs.
                    type: string
                  dataAtRiskSeconds:
                    description: |-
                      DataAtRiskSeconds is how many seconds of commits would have been lost when status was last written.
                      It is left out until a moment can be recovered.
                    format: int64
                    type: integer
                  generation:
                    format: int64
                    type: integer
                  lastRun:
                    description: LastRun is the ActionSet that collects the WAL, or
                      that releases the server.
                    properties:
                      attempt:
                        description: Attempt counts from 1.
                        format: int32
                        type: integer
                      endTime:
                        format: date-time
                        type: string
                      error:
                        description: Failure says why something failed.
                        properties:
                          action:
                            type: string
                          lastLines:
                            description: LastLines is the end of what the phase printed,
                              with secrets masked.
                            items:
                              type: string
                            type: array
                          message:
                            description: Message names the cause and how to fix it.
                            type: string
                          phase:
                            type: string
                          reason:
                            description: Reason is the cause, in CamelCase.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      name:
                        description: Name is the name of the run's ActionSet.
                        type: string
                      scheduledTime:
                        format: date-time
                        type: string
                      series:
                        description: Series is the UID of the first attempt's ActionSet.
                          It is internal bookkeeping, not for programs.
                        type: string
                      state:
                        description: State is the state of an ActionSet, an action
                          or a phase.
                        enum:
                        - pending
                        - running
                        - complete
                        - failed
                        - skipped
                        type: string
                      uid:
                        description: UID is set once the ActionSet exists.
                        type: string
                    required:
                    - attempt
                    - name
                    - scheduledTime
                    - state
                    type: object
                  object:
                    description: Object and Options name the server that has the replication
                      slot. They are internal bookkeeping, not for programs.
                    properties:
                      apiVersion:
                        description: APIVersion is GROUP/VERSION or, if group is set,
                          the bare version.
                        type: string
                      group:
                        type: string
                      kind:
                        type: string
                      name:
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace defaults to that of the ActionSet.
                        type: string
                      resource:
                        type: string
                    required:
                    - name
                    type: object
                  options:
                    additionalProperties:
                      type: string
                    type: object
                  report:
                    description: Report is the collector's last report. It is internal
                      bookkeeping, not for programs.
                    type: string
                  safeTime:
                    description: SafeTime is the last moment up to which every commit
                      can be recovered.
                    format: date-time
                    type: string
                type: object
              copies:
                items:
                  description: CopyStatus reports one copy of a Schedule's backups.
                  properties:
                    behindSince:
                      description: BehindSince is set while the copy lacks a good
                        backup, and says since when.
                      format: date-time
                      type: string
                    coveredUntil:
                      description: |-
                        CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                        It is internal bookkeeping, not for programs.
                      format: date-time
                      type: string
                    drill:
                      description: Drill reports the drills of the copy, which follow
                        spec.drill.
                      properties:
                        coveredUntil:
                          description: |-
                            CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                            It is internal bookkeeping, not for programs.
                          format: date-time
                          type: string
                        lastRun:
                          description: ScheduledRun is one attempt at the run for
                            a due time.
                          properties:
                            attempt:
                              description: Attempt counts from 1.
                              format: int32
                              type: integer
                            endTime:
                              format: date-time
                              type: string
                            error:
                              description: Failure says why something failed.
                              properties:
                                action:
                                  type: string
                                lastLines:
                                  description: LastLines is the end of what the phase
                                    printed, with secrets masked.
                                  items:
                                    type: string
                                  type: array
                                message:
                                  description: Message names the cause and how to
                                    fix it.
                                  type: string
                                phase:
                                  type: string
                                reason:
                                  description: Reason is the cause, in CamelCase.
                                  type: string
                              required:
                              - message
                              - reason
                              type: object
                            name:
                              description: Name is the name of the run's ActionSet.
                              type: string
                            scheduledTime:
                              format: date-time
                              type: string
                            series:
                              description: Series is the UID of the first attempt's
                                ActionSet. It is internal bookkeeping, not for programs.
                              type: string
                            state:
                              description: State is the state of an ActionSet, an
                                action or a phase.
                              enum:
                              - pending
                              - running
                              - complete
                              - failed
                              - skipped
                              type: string
                            uid:
                              description: UID is set once the ActionSet exists.
                              type: string
                          required:
                          - attempt
                          - name
                          - scheduledTime
                          - state
                          type: object
                        lastSuccess:
                          description: LastSuccess is the start time of the last run
                            that succeeded, and so gives the age of that run's data.
                          format: date-time
                          type: string
                        nextRun:
                          description: NextRun is left out while the Schedule is suspended
                            or not valid.
                          format: date-time
                          type: string
                      type: object
                    effectiveSchedules:
                      description: EffectiveSchedules are the schedules with their
                        random forms resolved.
                      properties:
                        action:
                          type: string
                        check:
                          type: string
                        drill:
                          type: string
                        forget:
                          type: string
                        prune:
                          type: string
                        timeZone:
                          type: string
                      type: object
                    forget:
                      description: Forget reports the runs that apply the copy's retention.
                      properties:
                        coveredUntil:
                          description: |-
                            CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                            It is internal bookkeeping, not for programs.
                          format: date-time
                          type: string
                        lastRun:
                          description: ScheduledRun is one attempt at the run for
                            a due time.
                          properties:
                            attempt:
                              description: Attempt counts from 1.
                              format: int32
                              type: integer
                            endTime:
                              format: date-time
                              type: string
                            error:
                              description: Failure says why something failed.
                              properties:
                                action:
                                  type: string
                                lastLines:
                                  description: LastLines is the end of what the phase
                                    printed, with secrets masked.
                                  items:
                                    type: string
                                  type: array
                                message:
                                  description: Message names the cause and how to
                                    fix it.
                                  type: string
                                phase:
                                  type: string
                                reason:
                                  description: Reason is the cause, in CamelCase.
                                  type: string
                              required:
                              - message
                              - reason
                              type: object
                            name:
                              description: Name is the name of the run's ActionSet.
                              type: string
                            scheduledTime:
                              format: date-time
                              type: string
                            series:
                              description: Series is the UID of the first attempt's
                                ActionSet. It is internal bookkeeping, not for programs.
                              type: string
                            state:
                              description: State is the state of an ActionSet, an
                                action or a phase.
                              enum:
                              - pending
                              - running
                              - complete
                              - failed
                              - skipped
                              type: string
                            uid:
                              description: UID is set once the ActionSet exists.
                              type: string
                          required:
                          - attempt
                          - name
                          - scheduledTime
                          - state
                          type: object
                        lastSuccess:
                          description: LastSuccess is the start time of the last run
                            that succeeded, and so gives the age of that run's data.
                          format: date-time
                          type: string
                        nextRun:
                          description: NextRun is left out while the Schedule is suspended
                            or not valid.
                          format: date-time
                          type: string
                      type: object
                    lastRun:
                      description: ScheduledRun is one attempt at the run for a due
                        time.
                      properties:
                        attempt:
                          description: Attempt counts from 1.
                          format: int32
                          type: integer
                        endTime:
                          format: date-time
                          type: string
                        error:
                          description: Failure says why something failed.
                          properties:
                            action:
                              type: string
                            lastLines:
                              description: LastLines is the end of what the phase
                                printed, with secrets masked.
                              items:
                                type: string
                              type: array
                            message:
                              description: Message names the cause and how to fix
                                it.
                              type: string
                            phase:
                              type: string
                            reason:
                              description: Reason is the cause, in CamelCase.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        name:
                          description: Name is the name of the run's ActionSet.
                          type: string
                        scheduledTime:
                          format: date-time
                          type: string
                        series:
                          description: Series is the UID of the first attempt's ActionSet.
                            It is internal bookkeeping, not for programs.
                          type: string
                        state:
                          description: State is the state of an ActionSet, an action
                            or a phase.
                          enum:
                          - pending
                          - running
                          - complete
                          - failed
                          - skipped
                          type: string
                        uid:
                          description: UID is set once the ActionSet exists.
                          type: string
                      required:
                      - attempt
                      - name
                      - scheduledTime
                      - state
                      type: object
                    lastSuccess:
                      description: LastSuccess is the start time of the last run that
                        succeeded, and so gives the age of that run's data.
                      format: date-time
                      type: string
                    nextRun:
                      description: NextRun is left out while the Schedule is suspended
                        or not valid.
                      format: date-time
                      type: string
                    repository:
                      type: string
                  required:
                  - repository
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - repository
                x-kubernetes-list-type: map
              coveredUntil:
                description: |-
                  CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                  It is internal bookkeeping, not for programs.
                format: date-time
                type: string
              delete:
                description: Deletion reports how spec.retention is applied to the
                  runs that have artifacts and no backup record.
                properties:
                  expiredRuns:
                    description: ExpiredRuns counts the runs that no rule keeps, and
                      that still exist.
                    format: int32
                    type: integer
                  rules:
                    description: Rules is a digest of the retention rules, by which
                      the controller notices an edit. It is internal bookkeeping,
                      not for programs.
                    type: string
                  rulesFollow:
                    description: |-
                      RulesFollow is the time of the last success before the rules were edited. The edited rules apply after the next success.
                      It is internal bookkeeping, not for programs.
                    format: date-time
                    type: string
                type: object
              drill:
                description: Drills is the status of a Schedule's drills.
                properties:
                  coveredUntil:
                    description: |-
                      CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                      It is internal bookkeeping, not for programs.
                    format: date-time
                    type: string
                  lastRun:
                    description: ScheduledRun is one attempt at the run for a due
                      time.
                    properties:
                      attempt:
                        description: Attempt counts from 1.
                        format: int32
                        type: integer
                      endTime:
                        format: date-time
                        type: string
                      error:
                        description: Failure says why something failed.
                        properties:
                          action:
                            type: string
                          lastLines:
                            description: LastLines is the end of what the phase printed,
                              with secrets masked.
                            items:
                              type: string
                            type: array
                          message:
                            description: Message names the cause and how to fix it.
                            type: string
                          phase:
                            type: string
                          reason:
                            description: Reason is the cause, in CamelCase.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      name:
                        description: Name is the name of the run's ActionSet.
                        type: string
                      scheduledTime:
                        format: date-time
                        type: string
                      series:
                        description: Series is the UID of the first attempt's ActionSet.
                          It is internal bookkeeping, not for programs.
                        type: string
                      state:
                        description: State is the state of an ActionSet, an action
                          or a phase.
                        enum:
                        - pending
                        - running
                        - complete
                        - failed
                        - skipped
                        type: string
                      uid:
                        description: UID is set once the ActionSet exists.
                        type: string
                    required:
                    - attempt
                    - name
                    - scheduledTime
                    - state
                    type: object
                  lastSuccess:
                    description: LastSuccess is the start time of the last run that
                      succeeded, and so gives the age of that run's data.
                    format: date-time
                    type: string
                  nextRun:
                    description: NextRun is left out while the Schedule is suspended
                      or not valid.
                    format: date-time
                    type: string
                  results:
                    description: |-
                      Results holds the results of the last drill that has ended.
                      There is one result or, for a namespace, one for each workload and PVC.
                    items:
                      description: DrillResult is the result of the drill of one backup.
                      properties:
                        actionSet:
                          description: ActionSet names the drill's ActionSet, as NAMESPACE/NAME.
                          type: string
                        backup:
                          type: string
                        passed:
                          type: boolean
                        readyTime:
                          description: ReadyTime is how long the whole namespace took
                            to be restored and become ready, if the drill was made
                            with `belay drill --start`.
                          type: string
                        reason:
                          description: Reason is the cause of the failure, if the
                            drill failed.
                          type: string
                        restoreTime:
                          description: RestoreTime is how long the restore took, if
                            the drill passed.
                          type: string
                        time:
                          description: Time is when the drill ended.
                          format: date-time
                          type: string
                      required:
                      - actionSet
                      - backup
                      - passed
                      - time
                      type: object
                    type: array
                type: object
              effectiveSchedules:
                description: EffectiveSchedules are the schedules with their random
                  forms resolved.
                properties:
                  action:
                    type: string
                  check:
                    type: string
                  drill:
                    type: string
                  forget:
                    type: string
                  prune:
                    type: string
                  timeZone:
                    type: string
                type: object
              forget:
                description: Forget reports the runs that apply spec.retention.
                properties:
                  coveredUntil:
                    description: |-
                      CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                      It is internal bookkeeping, not for programs.
                    format: date-time
                    type: string
                  lastRun:
                    description: ScheduledRun is one attempt at the run for a due
                      time.
                    properties:
                      attempt:
                        description: Attempt counts from 1.
                        format: int32
                        type: integer
                      endTime:
                        format: date-time
                        type: string
                      error:
                        description: Failure says why something failed.
                        properties:
                          action:
                            type: string
                          lastLines:
                            description: LastLines is the end of what the phase printed,
                              with secrets masked.
                            items:
                              type: string
                            type: array
                          message:
                            description: Message names the cause and how to fix it.
                            type: string
                          phase:
                            type: string
                          reason:
                            description: Reason is the cause, in CamelCase.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      name:
                        description: Name is the name of the run's ActionSet.
                        type: string
                      scheduledTime:
                        format: date-time
                        type: string
                      series:
                        description: Series is the UID of the first attempt's ActionSet.
                          It is internal bookkeeping, not for programs.
                        type: string
                      state:
                        description: State is the state of an ActionSet, an action
                          or a phase.
                        enum:
                        - pending
                        - running
                        - complete
                        - failed
                        - skipped
                        type: string
                      uid:
                        description: UID is set once the ActionSet exists.
                        type: string
                    required:
                    - attempt
                    - name
                    - scheduledTime
                    - state
                    type: object
                  lastSuccess:
                    description: LastSuccess is the start time of the last run that
                      succeeded, and so gives the age of that run's data.
                    format: date-time
                    type: string
                  nextRun:
                    description: NextRun is left out while the Schedule is suspended
                      or not valid.
                    format: date-time
                    type: string
                type: object
              installation:
                description: |-
                  Installation is the UUID of the installation, which the Schedule's backups carry.
                  The Schedule's retention leaves the backups of other installations alone.
                type: string
              lastEdit:
                description: |-
                  ScheduleEdit records the last change of spec.schedule or spec.timeZone, so that the change neither makes the Schedule overdue nor hides
                  that it is. It is internal bookkeeping, not for programs.
                properties:
                  maxAgeSeconds:
                    description: MaxAgeSeconds is how old the earlier schedule allowed
                      the last success to be.
                    format: int64
                    type: integer
                  time:
                    description: Time is when the change took effect.
                    format: date-time
                    type: string
                required:
                - maxAgeSeconds
                - time
                type: object
              lastGoodBackup:
                description: LastGoodBackup is the Schedule's newest backup that was
                  good when the repository was last listed.
                properties:
                  actionSet:
                    type: string
                  bytes:
                    format: int64
                    type: integer
                  consistency:
                    description: Consistency is application, snapshot, quiet, per-file
                      or unknown.
                    type: string
                  id:
                    description: ID is the backup's id, as `belay backups` shows it.
                    type: string
                  member:
                    description: Member means that the backup is a member of the backup
                      of a namespace.
                    type: boolean
                  members:
                    description: Members are the sources that make up the backup of
                      a namespace.
                    items:
                      type: string
                    type: array
                  milliseconds:
                    description: Milliseconds is how long the backup took.
                    format: int64
                    type: integer
                  schedule:
                    type: string
                  sequence:
                    description: Sequence orders backups even if a clock was wrong.
                      It is greater than the start time, in microseconds, of each
                      earlier backup.
                    format: int64
                    type: integer
                  server:
                    description: Server is the host and port of the database server
                      that was backed up.
                    type: string
                  source:
                    description: Source is the name of the backup's application in
                      `belay status`.
                    type: string
                  state:
                    description: State is good or copied. In a Schedule's status it
                      may also be suspect.
                    type: string
                  time:
                    description: Time is when the backup began.
                    format: date-time
                    type: string
                  verified:
                    description: Verified is structure, data or restore.
                    type: string
                  verifiedAt:
                    format: date-time
                    type: string
                required:
                - id
                - source
                - state
                - time
                type: object
              lastRule:
                description: LastRule names the controller's rule that last changed
                  something. It is internal bookkeeping, not for programs.
                type: string
              lastRun:
                description: ScheduledRun is one attempt at the run for a due time.
                properties:
                  attempt:
                    description: Attempt counts from 1.
                    format: int32
                    type: integer
                  endTime:
                    format: date-time
                    type: string
                  error:
                    description: Failure says why something failed.
                    properties:
                      action:
                        type: string
                      lastLines:
                        description: LastLines is the end of what the phase printed,
                          with secrets masked.
                        items:
                          type: string
                        type: array
                      message:
                        description: Message names the cause and how to fix it.
                        type: string
                      phase:
                        type: string
                      reason:
                        description: Reason is the cause, in CamelCase.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  name:
                    description: Name is the name of the run's ActionSet.
                    type: string
                  scheduledTime:
                    format: date-time
                    type: string
                  series:
                    description: Series is the UID of the first attempt's ActionSet.
                      It is internal bookkeeping, not for programs.
                    type: string
                  state:
                    description: State is the state of an ActionSet, an action or
                      a phase.
                    enum:
                    - pending
                    - running
                    - complete
                    - failed
                    - skipped
                    type: string
                  uid:
                    description: UID is set once the ActionSet exists.
                    type: string
                required:
                - attempt
                - name
                - scheduledTime
                - state
                type: object
              lastSuccess:
                description: LastSuccess is the start time of the last run that succeeded,
                  and so gives the age of that run's data.
                format: date-time
                type: string
              nextRun:
                description: NextRun is left out while the Schedule is suspended or
                  not valid.
                format: date-time
                type: string
              notices:
                description: Notices lists the webhook calls that have yet to be delivered,
                  oldest first. It is internal bookkeeping, not for programs.
                items:
                  description: Notice is a webhook call about a finished run that
                    has yet to be delivered.
                  properties:
                    actionSet:
                      type: string
                    attempts:
                      description: Attempts counts the calls that have failed.
                      format: int32
                      type: integer
                    error:
                      description: Error is left out for a success.
                      properties:
                        action:
                          type: string
                        lastLines:
                          description: LastLines is the end of what the phase printed,
                            with secrets masked.
                          items:
                            type: string
                          type: array
                        message:
                          description: Message names the cause and how to fix it.
                          type: string
                        phase:
                          type: string
                        reason:
                          description: Reason is the cause, in CamelCase.
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    retryTime:
                      format: date-time
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - actionSet
                  - time
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
              prune:
                description: Runs is the status of one kind of a Schedule's runs,
                  such as its backups or its prunes.
                properties:
                  coveredUntil:
                    description: |-
                      CoveredUntil is the moment up to which every due time has had its run, or has been skipped.
                      It is internal bookkeeping, not for programs.
                    format: date-time
                    type: string
                  lastRun:
                    description: ScheduledRun is one attempt at the run for a due
                      time.
                    properties:
                      attempt:
                        description: Attempt counts from 1.
                        format: int32
                        type: integer
                      endTime:
                        format: date-time
                        type: string
                      error:
                        description: Failure says why something failed.
                        properties:
                          action:
                            type: string
                          lastLines:
                            description: LastLines is the end of what the phase printed,
                              with secrets masked.
                            items:
                              type: string
                            type: array
                          message:
                            description: Message names the cause and how to fix it.
                            type: string
                          phase:
                            type: string
                          reason:
                            description: Reason is the cause, in CamelCase.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      name:
                        description: Name is the name of the run's ActionSet.
                        type: string
                      scheduledTime:
                        format: date-time
                        type: string
                      series:
                        description: Series is the UID of the first attempt's ActionSet.
                          It is internal bookkeeping, not for programs.
                        type: string
                      state:
                        description: State is the state of an ActionSet, an action
                          or a phase.
                        enum:
                        - pending
                        - running
                        - complete
                        - failed
                        - skipped
                        type: string
                      uid:
                        description: UID is set once the ActionSet exists.
                        type: string
                    required:
                    - attempt
                    - name
                    - scheduledTime
                    - state
                    type: object
                  lastSuccess:
                    description: LastSuccess is the start time of the last run that
                      succeeded, and so gives the age of that run's data.
                    format: date-time
                    type: string
                  nextRun:
                    description: NextRun is left out while the Schedule is suspended
                      or not valid.
                    format: date-time
                    type: string
                type: object
              recoverable:
                description: Recoverable lists the spans of time to each moment of
                  which the server can be recovered, oldest first.
                items:
                  description: TimeRange is a span of time, with both of its ends.
                  properties:
                    from:
                      format: date-time
                      type: string
                    to:
                      format: date-time
                      type: string
                  required:
                  - from
                  - to
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name of a Schedule becomes a label, so it has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
