---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: actionsets.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: ActionSet
    listKind: ActionSetList
    plural: actionsets
    shortNames:
    - as
    singular: actionset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.progress.percentCompleted
      name: Percent
      type: string
    - jsonPath: .status.progress.runningPhase
      name: Phase
      type: string
    - jsonPath: .status.progress.timeLeft
      name: Left
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ActionSet is one run of one or more Blueprint actions.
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
            description: ActionSetSpec says what to run.
            properties:
              actions:
                items:
                  description: Action is one call of a Blueprint's action.
                  properties:
                    artifacts:
                      additionalProperties:
                        description: Artifact is what one action hands to a later
                          one.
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
                      description: Backup is the id of the backup that the action
                        reads. The default is the object's latest good backup.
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
                            description: APIVersion is GROUP/VERSION or, if group
                              is set, the bare version.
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
                      description: CopyFrom names the Repository of this namespace
                        from which the action copies backups into repository.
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
                      description: PodLabels are set on each worker pod. A phase's
                        podLabels take precedence.
                      type: object
                    podOverride:
                      description: PodOverride is a strategic merge patch for the
                        spec of each worker pod. It takes precedence over a phase's
                        podOverride.
                      x-kubernetes-preserve-unknown-fields: true
                    profile:
                      description: Profile names the Profile that templates see, and
                        that Kanister's functions store to.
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
                      description: ReadBack reads all the data that the action has
                        stored before the backup is recorded as good.
                      type: boolean
                    repository:
                      description: Repository names a Repository of this namespace.
                      type: string
                    restore:
                      description: Restore declares that the action is a restore.
                        An action named restore is a restore even without this field.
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
                                  patch. A map is a strategic merge patch or, for
                                  a custom resource, a merge patch.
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
                            description: APIVersion is GROUP/VERSION or, if group
                              is set, the bare version.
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
                maxItems: 256
                minItems: 1
                type: array
              cleanupTimeout:
                description: CleanupTimeout is the budget for a deferPhase. The default
                  is 10m.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              execution:
                description: Execution defaults to Parallel.
                enum:
                - Parallel
                - Sequential
                - Staged
                type: string
              history:
                description: History makes the ActionSet a record of a run under another
                  operator. Belay never runs its actions.
                properties:
                  actions:
                    description: Actions has the order of spec.actions.
                    items:
                      description: PastAction is the result of one action under another
                        operator.
                      properties:
                        artifacts:
                          additionalProperties:
                            description: Artifact is what one action hands to a later
                              one.
                            properties:
                              keyValue:
                                additionalProperties:
                                  type: string
                                type: object
                              kopiaSnapshot:
                                type: string
                            type: object
                          description: Artifacts are the rendered output artifacts.
                          type: object
                        deferPhase:
                          description: PastPhase is the result of one phase under
                            another operator.
                          properties:
                            endTime:
                              format: date-time
                              pattern: ^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$
                              type: string
                            name:
                              type: string
                            output:
                              additionalProperties:
                                type: string
                              type: object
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
                          required:
                          - state
                          type: object
                        phases:
                          items:
                            description: PastPhase is the result of one phase under
                              another operator.
                            properties:
                              endTime:
                                format: date-time
                                pattern: ^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$
                                type: string
                              name:
                                type: string
                              output:
                                additionalProperties:
                                  type: string
                                type: object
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
                            required:
                            - state
                            type: object
                          type: array
                      type: object
                    maxItems: 256
                    type: array
                  endTime:
                    format: date-time
                    pattern: ^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$
                    type: string
                  error:
                    description: Error is the message of a failure.
                    type: string
                  operator:
                    description: Operator names the operator that ran the actions,
                      such as Kanister.
                    minLength: 1
                    type: string
                  startTime:
                    format: date-time
                    pattern: ^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$
                    type: string
                  state:
                    description: State is complete, failed or running. The state running
                      means that the outcome is not known, and counts as failed.
                    enum:
                    - pending
                    - running
                    - complete
                    - failed
                    - skipped
                    type: string
                    x-kubernetes-validations:
                    - message: must be complete, failed or running
                      rule: self in ['complete', 'failed', 'running']
                required:
                - operator
                - state
                type: object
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
              pickupTimeout:
                description: PickupTimeout limits the wait before pickup. By default
                  there is no limit.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              serviceAccountName:
                description: ServiceAccountName names the ServiceAccount in this namespace
                  that Belay uses for the run in a cluster. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              timeout:
                description: Timeout is the time budget for all phases. It counts
                  from pickup, which is when the run starts. The default is 24h.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
            required:
            - actions
            type: object
            x-kubernetes-validations:
            - message: the spec of an ActionSet cannot change; create another one
              rule: self == oldSelf
            - message: stage needs the execution Staged
              rule: (has(self.execution) && self.execution != 'Parallel') || self.actions.all(a,
                !has(a.stage) || a.stage == 0)
          status:
            default:
              observedGeneration: -1
            description: ActionSetStatus reports the state and the progress of a run.
            properties:
              actions:
                description: Actions has the order of spec.actions. The backup of
                  a namespace becomes one action for each workload or PVC.
                items:
                  description: ActionStatus reports the state and the progress of
                    one action.
                  properties:
                    artifacts:
                      additionalProperties:
                        description: Artifact is what one action hands to a later
                          one.
                        properties:
                          keyValue:
                            additionalProperties:
                              type: string
                            type: object
                          kopiaSnapshot:
                            type: string
                        type: object
                      description: Artifacts are the rendered output artifacts.
                      type: object
                    backup:
                      description: Backup is the good backup that the action made.
                      properties:
                        bytes:
                          format: int64
                          type: integer
                        consistency:
                          description: Consistency is the weakest of its snapshots',
                            or unknown.
                          type: string
                        files:
                          format: int64
                          type: integer
                        id:
                          type: string
                        live:
                          description: Live means that the backup holds files that
                            a running pod was using.
                          type: boolean
                        verified:
                          description: |-
                            Verified says how far this action has verified the backup: structure (all of its data is in the store), data (it was read back) or
                            restore (it passed a drill).
                          type: string
                        verifiedTime:
                          description: VerifiedTime is when the backup was verified.
                          format: date-time
                          type: string
                      required:
                      - bytes
                      - files
                      - id
                      type: object
                    blueprint:
                      type: string
                    call:
                      description: Call is the action's index in spec.actions.
                      format: int32
                      type: integer
                    claims:
                      description: Claims lists the target's PVCs, which are locked
                        along with the target. It is internal bookkeeping, not for
                        programs.
                      items:
                        type: string
                      type: array
                    cleanupDeadline:
                      description: CleanupDeadline is when the time budget of the
                        deferPhase ends.
                      format: date-time
                      type: string
                    copyFromID:
                      description: CopyFromID is restic's id of the repository that
                        the action copies from.
                      type: string
                    deferPhase:
                      description: PhaseStatus reports the state and the progress
                        of one phase.
                      properties:
                        attempts:
                          description: Attempts counts the attempts that have begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage describes the lost or damaged data that
                            the phase found in the repository while it looked for
                            its backup's data.
                          type: string
                        endTime:
                          format: date-time
                          type: string
                        error:
                          description: Error is the failure of the last attempt.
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
                        func:
                          description: Func is the function that the phase calls.
                          type: string
                        item:
                          description: Item says what this phase works on, if the
                            Blueprint's phase was split into several. It is internal
                            bookkeeping, not for programs.
                          properties:
                            check:
                              description: Check means that the phase only checks
                                whether the PVC can be restored, and writes nothing.
                              type: boolean
                            claim:
                              type: string
                            groupClass:
                              description: GroupClass is set if the PVCs are backed
                                up from a VolumeGroupSnapshot of that class.
                              type: string
                            hooks:
                              description: Hooks means that a pod of the PVCs has
                                hooks, which run around the snapshot or the copy.
                              type: boolean
                            pod:
                              type: string
                            pvcs:
                              description: PVCs lists all that the phase backs up
                                together, beginning with Claim.
                              items:
                                type: string
                              type: array
                            snapshotClasses:
                              additionalProperties:
                                type: string
                              description: SnapshotClasses is set if the PVCs can
                                be backed up from separate VolumeSnapshots. It has
                                the class for each.
                              type: object
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's index in the Blueprint's
                            action. It is internal bookkeeping, not for programs.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the progress figures of an ActionSet,
                            an action or a phase. A figure that is not known is left
                            out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures are based
                                on an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts the bytes and files that
                                a phase has handled.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes counts how many of totalBytes
                                    are done.
                                  format: int64
                                  type: integer
                                processedFiles:
                                  format: int64
                                  type: integer
                                readBytes:
                                  format: int64
                                  type: integer
                                totalBytes:
                                  format: int64
                                  type: integer
                                totalFiles:
                                  format: int64
                                  type: integer
                                transferredBytes:
                                  description: TransferredBytes counts the bytes sent
                                    to the store, after deduplication and compression.
                                  format: int64
                                  type: integer
                              type: object
                            lastTransitionTime:
                              format: date-time
                              type: string
                            percentCompleted:
                              description: PercentCompleted never falls, is at least
                                10.00 once started, and is 100.00 only on success.
                              type: string
                            rawPercent:
                              description: RawPercent is a phase's own percentage,
                                from which those of the action and the ActionSet are
                                computed.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is when the next attempt is due.
                            It is set between a failed attempt and the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are the restic snapshots that the
                            phase stored in the repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              consistency:
                                description: |-
                                  Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
                                  or per-file (files changed).
                                type: string
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file, stream or sqlite.
                                type: string
                              live:
                                description: Live means that a running pod was using
                                  the files.
                                type: boolean
                              name:
                                description: Name is the path as it was given, or
                                  the stream's name.
                                type: string
                              path:
                                description: Path is where the data sits inside the
                                  snapshot.
                                type: string
                            required:
                            - bytes
                            - files
                            - id
                            - kind
                            - name
                            - path
                            type: object
                          type: array
                        stages:
                          description: Stages is the stored state of a phase that
                            has several steps. It is internal bookkeeping, not for
                            programs.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes records what the phase is about to
                                do, and what its workers have found.
                              type: object
                            turn:
                              description: SubJob is set while the phase has a job
                                for a worker.
                              properties:
                                creates:
                                  description: Creates means that the job may create
                                    a repository, and so takes the installation's
                                    Lease.
                                  type: boolean
                                exclusive:
                                  description: Exclusive means that the job takes
                                    those locks exclusively.
                                  type: boolean
                                from:
                                  description: From is the phase's percentage at the
                                    start of the job.
                                  format: int32
                                  type: integer
                                last:
                                  description: Last means that the phase stores nothing
                                    after this job, whose worker can so write the
                                    backup's record.
                                  type: boolean
                                name:
                                  type: string
                                repositories:
                                  description: Repositories are the ids of the repositories
                                    that the job locks.
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when the job had its locks
                                    and the Lease, if it needs that. Its worker starts
                                    only then.
                                  format: date-time
                                  type: string
                                to:
                                  description: To is the phase's percentage at the
                                    end of the job.
                                  format: int32
                                  type: integer
                                tolerates:
                                  description: Tolerates lists the reasons of failures
                                    after which the phase goes on, or has * for all.
                                    An interrupt or the deadline always ends the phase.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts the worker jobs that the phase
                                has begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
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
                        waiting:
                          description: Waiting says what the phase is waiting for,
                            such as a pod that cannot be scheduled.
                          properties:
                            message:
                              type: string
                            reason:
                              description: Reason is the cause, in CamelCase.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        warnings:
                          description: Warnings are problems that did not fail the
                            phase.
                          items:
                            type: string
                          type: array
                        weight:
                          format: int32
                          type: integer
                      required:
                      - name
                      - state
                      type: object
                    dumpedWorkload:
                      description: DumpedWorkload is the workload whose database a
                        backup of volumes has dumped.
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
                    member:
                      description: Member is set if the action is one member of the
                        backup of a namespace. It is internal bookkeeping, not for
                        programs.
                      properties:
                        options:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    name:
                      type: string
                    object:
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
                    phases:
                      items:
                        description: PhaseStatus reports the state and the progress
                          of one phase.
                        properties:
                          attempts:
                            description: Attempts counts the attempts that have begun.
                            format: int32
                            type: integer
                          damage:
                            description: Damage describes the lost or damaged data
                              that the phase found in the repository while it looked
                              for its backup's data.
                            type: string
                          endTime:
                            format: date-time
                            type: string
                          error:
                            description: Error is the failure of the last attempt.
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
                          func:
                            description: Func is the function that the phase calls.
                            type: string
                          item:
                            description: Item says what this phase works on, if the
                              Blueprint's phase was split into several. It is internal
                              bookkeeping, not for programs.
                            properties:
                              check:
                                description: Check means that the phase only checks
                                  whether the PVC can be restored, and writes nothing.
                                type: boolean
                              claim:
                                type: string
                              groupClass:
                                description: GroupClass is set if the PVCs are backed
                                  up from a VolumeGroupSnapshot of that class.
                                type: string
                              hooks:
                                description: Hooks means that a pod of the PVCs has
                                  hooks, which run around the snapshot or the copy.
                                type: boolean
                              pod:
                                type: string
                              pvcs:
                                description: PVCs lists all that the phase backs up
                                  together, beginning with Claim.
                                items:
                                  type: string
                                type: array
                              snapshotClasses:
                                additionalProperties:
                                  type: string
                                description: SnapshotClasses is set if the PVCs can
                                  be backed up from separate VolumeSnapshots. It has
                                  the class for each.
                                type: object
                              stream:
                                description: Stream is the name under which the command's
                                  output is stored.
                                type: string
                            type: object
                          name:
                            type: string
                          origin:
                            description: Origin is the phase's index in the Blueprint's
                              action. It is internal bookkeeping, not for programs.
                            format: int32
                            type: integer
                          output:
                            additionalProperties:
                              type: string
                            type: object
                          progress:
                            description: Progress holds the progress figures of an
                              ActionSet, an action or a phase. A figure that is not
                              known is left out.
                            properties:
                              bytesPerSecond:
                                format: int64
                                type: integer
                              estimated:
                                description: Estimated means that the figures are
                                  based on an expected size or duration.
                                type: boolean
                              extraStats:
                                description: ExtraStats counts the bytes and files
                                  that a phase has handled.
                                properties:
                                  processedBytes:
                                    description: ProcessedBytes counts how many of
                                      totalBytes are done.
                                    format: int64
                                    type: integer
                                  processedFiles:
                                    format: int64
                                    type: integer
                                  readBytes:
                                    format: int64
                                    type: integer
                                  totalBytes:
                                    format: int64
                                    type: integer
                                  totalFiles:
                                    format: int64
                                    type: integer
                                  transferredBytes:
                                    description: TransferredBytes counts the bytes
                                      sent to the store, after deduplication and compression.
                                    format: int64
                                    type: integer
                                type: object
                              lastTransitionTime:
                                format: date-time
                                type: string
                              percentCompleted:
                                description: PercentCompleted never falls, is at least
                                  10.00 once started, and is 100.00 only on success.
                                type: string
                              rawPercent:
                                description: RawPercent is a phase's own percentage,
                                  from which those of the action and the ActionSet
                                  are computed.
                                type: string
                              runningPhase:
                                type: string
                              timeLeft:
                                description: TimeLeft is a duration such as 3m38s.
                                type: string
                            type: object
                          retryTime:
                            description: RetryTime is when the next attempt is due.
                              It is set between a failed attempt and the next.
                            format: date-time
                            type: string
                          snapshots:
                            description: Snapshots are the restic snapshots that the
                              phase stored in the repository.
                            items:
                              description: Snapshot is one restic snapshot of a backup.
                              properties:
                                bytes:
                                  format: int64
                                  type: integer
                                consistency:
                                  description: |-
                                    Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
                                    or per-file (files changed).
                                  type: string
                                files:
                                  format: int64
                                  type: integer
                                id:
                                  type: string
                                kind:
                                  description: Kind is folder, file, stream or sqlite.
                                  type: string
                                live:
                                  description: Live means that a running pod was using
                                    the files.
                                  type: boolean
                                name:
                                  description: Name is the path as it was given, or
                                    the stream's name.
                                  type: string
                                path:
                                  description: Path is where the data sits inside
                                    the snapshot.
                                  type: string
                              required:
                              - bytes
                              - files
                              - id
                              - kind
                              - name
                              - path
                              type: object
                            type: array
                          stages:
                            description: Stages is the stored state of a phase that
                              has several steps. It is internal bookkeeping, not for
                              programs.
                            properties:
                              notes:
                                additionalProperties:
                                  type: string
                                description: Notes records what the phase is about
                                  to do, and what its workers have found.
                                type: object
                              turn:
                                description: SubJob is set while the phase has a job
                                  for a worker.
                                properties:
                                  creates:
                                    description: Creates means that the job may create
                                      a repository, and so takes the installation's
                                      Lease.
                                    type: boolean
                                  exclusive:
                                    description: Exclusive means that the job takes
                                      those locks exclusively.
                                    type: boolean
                                  from:
                                    description: From is the phase's percentage at
                                      the start of the job.
                                    format: int32
                                    type: integer
                                  last:
                                    description: Last means that the phase stores
                                      nothing after this job, whose worker can so
                                      write the backup's record.
                                    type: boolean
                                  name:
                                    type: string
                                  repositories:
                                    description: Repositories are the ids of the repositories
                                      that the job locks.
                                    items:
                                      type: string
                                    type: array
                                  startTime:
                                    description: StartTime is when the job had its
                                      locks and the Lease, if it needs that. Its worker
                                      starts only then.
                                    format: date-time
                                    type: string
                                  to:
                                    description: To is the phase's percentage at the
                                      end of the job.
                                    format: int32
                                    type: integer
                                  tolerates:
                                    description: Tolerates lists the reasons of failures
                                      after which the phase goes on, or has * for
                                      all. An interrupt or the deadline always ends
                                      the phase.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - name
                                type: object
                              turns:
                                description: Turns counts the worker jobs that the
                                  phase has begun.
                                format: int32
                                type: integer
                            type: object
                          startTime:
                            format: date-time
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
                          waiting:
                            description: Waiting says what the phase is waiting for,
                              such as a pod that cannot be scheduled.
                            properties:
                              message:
                                type: string
                              reason:
                                description: Reason is the cause, in CamelCase.
                                type: string
                            required:
                            - message
                            - reason
                            type: object
                          warnings:
                            description: Warnings are problems that did not fail the
                              phase.
                            items:
                              type: string
                            type: array
                          weight:
                            format: int32
                            type: integer
                        required:
                        - name
                        - state
                        type: object
                      type: array
                    progress:
                      description: Progress holds the progress figures of an ActionSet,
                        an action or a phase. A figure that is not known is left out.
                      properties:
                        bytesPerSecond:
                          format: int64
                          type: integer
                        estimated:
                          description: Estimated means that the figures are based
                            on an expected size or duration.
                          type: boolean
                        extraStats:
                          description: ExtraStats counts the bytes and files that
                            a phase has handled.
                          properties:
                            processedBytes:
                              description: ProcessedBytes counts how many of totalBytes
                                are done.
                              format: int64
                              type: integer
                            processedFiles:
                              format: int64
                              type: integer
                            readBytes:
                              format: int64
                              type: integer
                            totalBytes:
                              format: int64
                              type: integer
                            totalFiles:
                              format: int64
                              type: integer
                            transferredBytes:
                              description: TransferredBytes counts the bytes sent
                                to the store, after deduplication and compression.
                              format: int64
                              type: integer
                          type: object
                        lastTransitionTime:
                          format: date-time
                          type: string
                        percentCompleted:
                          description: PercentCompleted never falls, is at least 10.00
                            once started, and is 100.00 only on success.
                          type: string
                        rawPercent:
                          description: RawPercent is a phase's own percentage, from
                            which those of the action and the ActionSet are computed.
                          type: string
                        runningPhase:
                          type: string
                        timeLeft:
                          description: TimeLeft is a duration such as 3m38s.
                          type: string
                      type: object
                    readBack:
                      description: ReadBack is the step that reads what the action
                        has stored, if the spec sets readBack.
                      properties:
                        attempts:
                          description: Attempts counts the attempts that have begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage describes the lost or damaged data that
                            the phase found in the repository while it looked for
                            its backup's data.
                          type: string
                        endTime:
                          format: date-time
                          type: string
                        error:
                          description: Error is the failure of the last attempt.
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
                        func:
                          description: Func is the function that the phase calls.
                          type: string
                        item:
                          description: Item says what this phase works on, if the
                            Blueprint's phase was split into several. It is internal
                            bookkeeping, not for programs.
                          properties:
                            check:
                              description: Check means that the phase only checks
                                whether the PVC can be restored, and writes nothing.
                              type: boolean
                            claim:
                              type: string
                            groupClass:
                              description: GroupClass is set if the PVCs are backed
                                up from a VolumeGroupSnapshot of that class.
                              type: string
                            hooks:
                              description: Hooks means that a pod of the PVCs has
                                hooks, which run around the snapshot or the copy.
                              type: boolean
                            pod:
                              type: string
                            pvcs:
                              description: PVCs lists all that the phase backs up
                                together, beginning with Claim.
                              items:
                                type: string
                              type: array
                            snapshotClasses:
                              additionalProperties:
                                type: string
                              description: SnapshotClasses is set if the PVCs can
                                be backed up from separate VolumeSnapshots. It has
                                the class for each.
                              type: object
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's index in the Blueprint's
                            action. It is internal bookkeeping, not for programs.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the progress figures of an ActionSet,
                            an action or a phase. A figure that is not known is left
                            out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures are based
                                on an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts the bytes and files that
                                a phase has handled.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes counts how many of totalBytes
                                    are done.
                                  format: int64
                                  type: integer
                                processedFiles:
                                  format: int64
                                  type: integer
                                readBytes:
                                  format: int64
                                  type: integer
                                totalBytes:
                                  format: int64
                                  type: integer
                                totalFiles:
                                  format: int64
                                  type: integer
                                transferredBytes:
                                  description: TransferredBytes counts the bytes sent
                                    to the store, after deduplication and compression.
                                  format: int64
                                  type: integer
                              type: object
                            lastTransitionTime:
                              format: date-time
                              type: string
                            percentCompleted:
                              description: PercentCompleted never falls, is at least
                                10.00 once started, and is 100.00 only on success.
                              type: string
                            rawPercent:
                              description: RawPercent is a phase's own percentage,
                                from which those of the action and the ActionSet are
                                computed.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is when the next attempt is due.
                            It is set between a failed attempt and the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are the restic snapshots that the
                            phase stored in the repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              consistency:
                                description: |-
                                  Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
                                  or per-file (files changed).
                                type: string
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file, stream or sqlite.
                                type: string
                              live:
                                description: Live means that a running pod was using
                                  the files.
                                type: boolean
                              name:
                                description: Name is the path as it was given, or
                                  the stream's name.
                                type: string
                              path:
                                description: Path is where the data sits inside the
                                  snapshot.
                                type: string
                            required:
                            - bytes
                            - files
                            - id
                            - kind
                            - name
                            - path
                            type: object
                          type: array
                        stages:
                          description: Stages is the stored state of a phase that
                            has several steps. It is internal bookkeeping, not for
                            programs.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes records what the phase is about to
                                do, and what its workers have found.
                              type: object
                            turn:
                              description: SubJob is set while the phase has a job
                                for a worker.
                              properties:
                                creates:
                                  description: Creates means that the job may create
                                    a repository, and so takes the installation's
                                    Lease.
                                  type: boolean
                                exclusive:
                                  description: Exclusive means that the job takes
                                    those locks exclusively.
                                  type: boolean
                                from:
                                  description: From is the phase's percentage at the
                                    start of the job.
                                  format: int32
                                  type: integer
                                last:
                                  description: Last means that the phase stores nothing
                                    after this job, whose worker can so write the
                                    backup's record.
                                  type: boolean
                                name:
                                  type: string
                                repositories:
                                  description: Repositories are the ids of the repositories
                                    that the job locks.
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when the job had its locks
                                    and the Lease, if it needs that. Its worker starts
                                    only then.
                                  format: date-time
                                  type: string
                                to:
                                  description: To is the phase's percentage at the
                                    end of the job.
                                  format: int32
                                  type: integer
                                tolerates:
                                  description: Tolerates lists the reasons of failures
                                    after which the phase goes on, or has * for all.
                                    An interrupt or the deadline always ends the phase.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts the worker jobs that the phase
                                has begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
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
                        waiting:
                          description: Waiting says what the phase is waiting for,
                            such as a pod that cannot be scheduled.
                          properties:
                            message:
                              type: string
                            reason:
                              description: Reason is the cause, in CamelCase.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        warnings:
                          description: Warnings are problems that did not fail the
                            phase.
                          items:
                            type: string
                          type: array
                        weight:
                          format: int32
                          type: integer
                      required:
                      - name
                      - state
                      type: object
                    record:
                      description: Record is the step that writes the backup record,
                        if the last phase's worker could not write it.
                      properties:
                        attempts:
                          description: Attempts counts the attempts that have begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage describes the lost or damaged data that
                            the phase found in the repository while it looked for
                            its backup's data.
                          type: string
                        endTime:
                          format: date-time
                          type: string
                        error:
                          description: Error is the failure of the last attempt.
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
                        func:
                          description: Func is the function that the phase calls.
                          type: string
                        item:
                          description: Item says what this phase works on, if the
                            Blueprint's phase was split into several. It is internal
                            bookkeeping, not for programs.
                          properties:
                            check:
                              description: Check means that the phase only checks
                                whether the PVC can be restored, and writes nothing.
                              type: boolean
                            claim:
                              type: string
                            groupClass:
                              description: GroupClass is set if the PVCs are backed
                                up from a VolumeGroupSnapshot of that class.
                              type: string
                            hooks:
                              description: Hooks means that a pod of the PVCs has
                                hooks, which run around the snapshot or the copy.
                              type: boolean
                            pod:
                              type: string
                            pvcs:
                              description: PVCs lists all that the phase backs up
                                together, beginning with Claim.
                              items:
                                type: string
                              type: array
                            snapshotClasses:
                              additionalProperties:
                                type: string
                              description: SnapshotClasses is set if the PVCs can
                                be backed up from separate VolumeSnapshots. It has
                                the class for each.
                              type: object
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's index in the Blueprint's
                            action. It is internal bookkeeping, not for programs.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the progress figures of an ActionSet,
                            an action or a phase. A figure that is not known is left
                            out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures are based
                                on an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts the bytes and files that
                                a phase has handled.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes counts how many of totalBytes
                                    are done.
                                  format: int64
                                  type: integer
                                processedFiles:
                                  format: int64
                                  type: integer
                                readBytes:
                                  format: int64
                                  type: integer
                                totalBytes:
                                  format: int64
                                  type: integer
                                totalFiles:
                                  format: int64
                                  type: integer
                                transferredBytes:
                                  description: TransferredBytes counts the bytes sent
                                    to the store, after deduplication and compression.
                                  format: int64
                                  type: integer
                              type: object
                            lastTransitionTime:
                              format: date-time
                              type: string
                            percentCompleted:
                              description: PercentCompleted never falls, is at least
                                10.00 once started, and is 100.00 only on success.
                              type: string
                            rawPercent:
                              description: RawPercent is a phase's own percentage,
                                from which those of the action and the ActionSet are
                                computed.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is when the next attempt is due.
                            It is set between a failed attempt and the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are the restic snapshots that the
                            phase stored in the repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              consistency:
                                description: |-
                                  Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
                                  or per-file (files changed).
                                type: string
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file, stream or sqlite.
                                type: string
                              live:
                                description: Live means that a running pod was using
                                  the files.
                                type: boolean
                              name:
                                description: Name is the path as it was given, or
                                  the stream's name.
                                type: string
                              path:
                                description: Path is where the data sits inside the
                                  snapshot.
                                type: string
                            required:
                            - bytes
                            - files
                            - id
                            - kind
                            - name
                            - path
                            type: object
                          type: array
                        stages:
                          description: Stages is the stored state of a phase that
                            has several steps. It is internal bookkeeping, not for
                            programs.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes records what the phase is about to
                                do, and what its workers have found.
                              type: object
                            turn:
                              description: SubJob is set while the phase has a job
                                for a worker.
                              properties:
                                creates:
                                  description: Creates means that the job may create
                                    a repository, and so takes the installation's
                                    Lease.
                                  type: boolean
                                exclusive:
                                  description: Exclusive means that the job takes
                                    those locks exclusively.
                                  type: boolean
                                from:
                                  description: From is the phase's percentage at the
                                    start of the job.
                                  format: int32
                                  type: integer
                                last:
                                  description: Last means that the phase stores nothing
                                    after this job, whose worker can so write the
                                    backup's record.
                                  type: boolean
                                name:
                                  type: string
                                repositories:
                                  description: Repositories are the ids of the repositories
                                    that the job locks.
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when the job had its locks
                                    and the Lease, if it needs that. Its worker starts
                                    only then.
                                  format: date-time
                                  type: string
                                to:
                                  description: To is the phase's percentage at the
                                    end of the job.
                                  format: int32
                                  type: integer
                                tolerates:
                                  description: Tolerates lists the reasons of failures
                                    after which the phase goes on, or has * for all.
                                    An interrupt or the deadline always ends the phase.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts the worker jobs that the phase
                                has begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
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
                        waiting:
                          description: Waiting says what the phase is waiting for,
                            such as a pod that cannot be scheduled.
                          properties:
                            message:
                              type: string
                            reason:
                              description: Reason is the cause, in CamelCase.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        warnings:
                          description: Warnings are problems that did not fail the
                            phase.
                          items:
                            type: string
                          type: array
                        weight:
                          format: int32
                          type: integer
                      required:
                      - name
                      - state
                      type: object
                    replaced:
                      description: |-
                        Replaced lists the objects that still have the data which a restore from a kept snapshot has replaced.
                        Belay deletes each once its workload is ready again. After a failure they stay until the ActionSet is deleted.
                      items:
                        description: Replaced is an object that has the data which
                          a restore has replaced.
                        properties:
                          claim:
                            description: Claim names the PVC that had the data.
                            type: string
                          kind:
                            description: Kind is PersistentVolumeClaim or VolumeSnapshot.
                            type: string
                          name:
                            type: string
                        required:
                        - claim
                        - kind
                        - name
                        type: object
                      type: array
                    repositoryID:
                      description: RepositoryID is restic's id of the repository,
                        as found before pickup.
                      type: string
                    repositoryPlace:
                      description: |-
                        RepositoryPlace is a hash of the repository's location, which tells the repository from its replicas.
                        It is internal bookkeeping, not for programs.
                      type: string
                    repositoryURL:
                      description: RepositoryURL is the URL at which the repository
                        was found. The whole action uses this URL.
                      type: string
                    restored:
                      description: Restored is the backup that the action reads.
                      properties:
                        bytes:
                          format: int64
                          type: integer
                        consistency:
                          description: Consistency is the weakest of its snapshots',
                            or unknown.
                          type: string
                        files:
                          format: int64
                          type: integer
                        id:
                          type: string
                        live:
                          description: Live means that the backup holds files that
                            a running pod was using.
                          type: boolean
                        verified:
                          description: |-
                            Verified says how far this action has verified the backup: structure (all of its data is in the store), data (it was read back) or
                            restore (it passed a drill).
                          type: string
                        verifiedTime:
                          description: VerifiedTime is when the backup was verified.
                          format: date-time
                          type: string
                      required:
                      - bytes
                      - files
                      - id
                      type: object
                    server:
                      description: |-
                        Server is the database server that a built-in Blueprint backs up or restores into, as HOST:PORT.
                        If the server is reached through the pods of the action's object, the host is KIND/NAME.
                      type: string
                    startTime:
                      description: StartTime is what templates see as .Time.
                      format: date-time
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
                    target:
                      description: |-
                        Target is what the action reads or writes, as its lock names it. Symbolic links are resolved.
                        It is internal bookkeeping, not for programs.
                      type: string
                    targetWritten:
                      description: TargetWritten means that a restore may have begun
                        to change live data.
                      type: boolean
                    tidy:
                      description: Tidy is the step that removes what a failed phase
                        created for its own use, such as a temporary database.
                      properties:
                        attempts:
                          description: Attempts counts the attempts that have begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage describes the lost or damaged data that
                            the phase found in the repository while it looked for
                            its backup's data.
                          type: string
                        endTime:
                          format: date-time
                          type: string
                        error:
                          description: Error is the failure of the last attempt.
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
                        func:
                          description: Func is the function that the phase calls.
                          type: string
                        item:
                          description: Item says what this phase works on, if the
                            Blueprint's phase was split into several. It is internal
                            bookkeeping, not for programs.
                          properties:
                            check:
                              description: Check means that the phase only checks
                                whether the PVC can be restored, and writes nothing.
                              type: boolean
                            claim:
                              type: string
                            groupClass:
                              description: GroupClass is set if the PVCs are backed
                                up from a VolumeGroupSnapshot of that class.
                              type: string
                            hooks:
                              description: Hooks means that a pod of the PVCs has
                                hooks, which run around the snapshot or the copy.
                              type: boolean
                            pod:
                              type: string
                            pvcs:
                              description: PVCs lists all that the phase backs up
                                together, beginning with Claim.
                              items:
                                type: string
                              type: array
                            snapshotClasses:
                              additionalProperties:
                                type: string
                              description: SnapshotClasses is set if the PVCs can
                                be backed up from separate VolumeSnapshots. It has
                                the class for each.
                              type: object
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's index in the Blueprint's
                            action. It is internal bookkeeping, not for programs.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the progress figures of an ActionSet,
                            an action or a phase. A figure that is not known is left
                            out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures are based
                                on an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts the bytes and files that
                                a phase has handled.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes counts how many of totalBytes
                                    are done.
                                  format: int64
                                  type: integer
                                processedFiles:
                                  format: int64
                                  type: integer
                                readBytes:
                                  format: int64
                                  type: integer
                                totalBytes:
                                  format: int64
                                  type: integer
                                totalFiles:
                                  format: int64
                                  type: integer
                                transferredBytes:
                                  description: TransferredBytes counts the bytes sent
                                    to the store, after deduplication and compression.
                                  format: int64
                                  type: integer
                              type: object
                            lastTransitionTime:
                              format: date-time
                              type: string
                            percentCompleted:
                              description: PercentCompleted never falls, is at least
                                10.00 once started, and is 100.00 only on success.
                              type: string
                            rawPercent:
                              description: RawPercent is a phase's own percentage,
                                from which those of the action and the ActionSet are
                                computed.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is when the next attempt is due.
                            It is set between a failed attempt and the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are the restic snapshots that the
                            phase stored in the repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              consistency:
                                description: |-
                                  Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
                                  or per-file (files changed).
                                type: string
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file, stream or sqlite.
                                type: string
                              live:
                                description: Live means that a running pod was using
                                  the files.
                                type: boolean
                              name:
                                description: Name is the path as it was given, or
                                  the stream's name.
                                type: string
                              path:
                                description: Path is where the data sits inside the
                                  snapshot.
                                type: string
                            required:
                            - bytes
                            - files
                            - id
                            - kind
                            - name
                            - path
                            type: object
                          type: array
                        stages:
                          description: Stages is the stored state of a phase that
                            has several steps. It is internal bookkeeping, not for
                            programs.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes records what the phase is about to
                                do, and what its workers have found.
                              type: object
                            turn:
                              description: SubJob is set while the phase has a job
                                for a worker.
                              properties:
                                creates:
                                  description: Creates means that the job may create
                                    a repository, and so takes the installation's
                                    Lease.
                                  type: boolean
                                exclusive:
                                  description: Exclusive means that the job takes
                                    those locks exclusively.
                                  type: boolean
                                from:
                                  description: From is the phase's percentage at the
                                    start of the job.
                                  format: int32
                                  type: integer
                                last:
                                  description: Last means that the phase stores nothing
                                    after this job, whose worker can so write the
                                    backup's record.
                                  type: boolean
                                name:
                                  type: string
                                repositories:
                                  description: Repositories are the ids of the repositories
                                    that the job locks.
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when the job had its locks
                                    and the Lease, if it needs that. Its worker starts
                                    only then.
                                  format: date-time
                                  type: string
                                to:
                                  description: To is the phase's percentage at the
                                    end of the job.
                                  format: int32
                                  type: integer
                                tolerates:
                                  description: Tolerates lists the reasons of failures
                                    after which the phase goes on, or has * for all.
                                    An interrupt or the deadline always ends the phase.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts the worker jobs that the phase
                                has begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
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
                        waiting:
                          description: Waiting says what the phase is waiting for,
                            such as a pod that cannot be scheduled.
                          properties:
                            message:
                              type: string
                            reason:
                              description: Reason is the cause, in CamelCase.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        warnings:
                          description: Warnings are problems that did not fail the
                            phase.
                          items:
                            type: string
                          type: array
                        weight:
                          format: int32
                          type: integer
                      required:
                      - name
                      - state
                      type: object
                    unlock:
                      description: Unlock is the step that clears the restic lock
                        that a killed worker may have left.
                      properties:
                        attempts:
                          description: Attempts counts the attempts that have begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage describes the lost or damaged data that
                            the phase found in the repository while it looked for
                            its backup's data.
                          type: string
                        endTime:
                          format: date-time
                          type: string
                        error:
                          description: Error is the failure of the last attempt.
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
                        func:
                          description: Func is the function that the phase calls.
                          type: string
                        item:
                          description: Item says what this phase works on, if the
                            Blueprint's phase was split into several. It is internal
                            bookkeeping, not for programs.
                          properties:
                            check:
                              description: Check means that the phase only checks
                                whether the PVC can be restored, and writes nothing.
                              type: boolean
                            claim:
                              type: string
                            groupClass:
                              description: GroupClass is set if the PVCs are backed
                                up from a VolumeGroupSnapshot of that class.
                              type: string
                            hooks:
                              description: Hooks means that a pod of the PVCs has
                                hooks, which run around the snapshot or the copy.
                              type: boolean
                            pod:
                              type: string
                            pvcs:
                              description: PVCs lists all that the phase backs up
                                together, beginning with Claim.
                              items:
                                type: string
                              type: array
                            snapshotClasses:
                              additionalProperties:
                                type: string
                              description: SnapshotClasses is set if the PVCs can
                                be backed up from separate VolumeSnapshots. It has
                                the class for each.
                              type: object
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's index in the Blueprint's
                            action. It is internal bookkeeping, not for programs.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the progress figures of an ActionSet,
                            an action or a phase. A figure that is not known is left
                            out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures are based
                                on an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts the bytes and files that
                                a phase has handled.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes counts how many of totalBytes
                                    are done.
                                  format: int64
                                  type: integer
                                processedFiles:
                                  format: int64
                                  type: integer
                                readBytes:
                                  format: int64
                                  type: integer
                                totalBytes:
                                  format: int64
                                  type: integer
                                totalFiles:
                                  format: int64
                                  type: integer
                                transferredBytes:
                                  description: TransferredBytes counts the bytes sent
                                    to the store, after deduplication and compression.
                                  format: int64
                                  type: integer
                              type: object
                            lastTransitionTime:
                              format: date-time
                              type: string
                            percentCompleted:
                              description: PercentCompleted never falls, is at least
                                10.00 once started, and is 100.00 only on success.
                              type: string
                            rawPercent:
                              description: RawPercent is a phase's own percentage,
                                from which those of the action and the ActionSet are
                                computed.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is when the next attempt is due.
                            It is set between a failed attempt and the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are the restic snapshots that the
                            phase stored in the repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              consistency:
                                description: |-
                                  Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
                                  or per-file (files changed).
                                type: string
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file, stream or sqlite.
                                type: string
                              live:
                                description: Live means that a running pod was using
                                  the files.
                                type: boolean
                              name:
                                description: Name is the path as it was given, or
                                  the stream's name.
                                type: string
                              path:
                                description: Path is where the data sits inside the
                                  snapshot.
                                type: string
                            required:
                            - bytes
                            - files
                            - id
                            - kind
                            - name
                            - path
                            type: object
                          type: array
                        stages:
                          description: Stages is the stored state of a phase that
                            has several steps. It is internal bookkeeping, not for
                            programs.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes records what the phase is about to
                                do, and what its workers have found.
                              type: object
                            turn:
                              description: SubJob is set while the phase has a job
                                for a worker.
                              properties:
                                creates:
                                  description: Creates means that the job may create
                                    a repository, and so takes the installation's
                                    Lease.
                                  type: boolean
                                exclusive:
                                  description: Exclusive means that the job takes
                                    those locks exclusively.
                                  type: boolean
                                from:
                                  description: From is the phase's percentage at the
                                    start of the job.
                                  format: int32
                                  type: integer
                                last:
                                  description: Last means that the phase stores nothing
                                    after this job, whose worker can so write the
                                    backup's record.
                                  type: boolean
                                name:
                                  type: string
                                repositories:
                                  description: Repositories are the ids of the repositories
                                    that the job locks.
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when the job had its locks
                                    and the Lease, if it needs that. Its worker starts
                                    only then.
                                  format: date-time
                                  type: string
                                to:
                                  description: To is the phase's percentage at the
                                    end of the job.
                                  format: int32
                                  type: integer
                                tolerates:
                                  description: Tolerates lists the reasons of failures
                                    after which the phase goes on, or has * for all.
                                    An interrupt or the deadline always ends the phase.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts the worker jobs that the phase
                                has begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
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
                        waiting:
                          description: Waiting says what the phase is waiting for,
                            such as a pod that cannot be scheduled.
                          properties:
                            message:
                              type: string
                            reason:
                              description: Reason is the cause, in CamelCase.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        warnings:
                          description: Warnings are problems that did not fail the
                            phase.
                          items:
                            type: string
                          type: array
                        weight:
                          format: int32
                          type: integer
                      required:
                      - name
                      - state
                      type: object
                    verify:
                      description: Verify is the step that reads a backup back before
                        the first phase of a restore or a drill.
                      properties:
                        attempts:
                          description: Attempts counts the attempts that have begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage describes the lost or damaged data that
                            the phase found in the repository while it looked for
                            its backup's data.
                          type: string
                        endTime:
                          format: date-time
                          type: string
                        error:
                          description: Error is the failure of the last attempt.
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
                        func:
                          description: Func is the function that the phase calls.
                          type: string
                        item:
                          description: Item says what this phase works on, if the
                            Blueprint's phase was split into several. It is internal
                            bookkeeping, not for programs.
                          properties:
                            check:
                              description: Check means that the phase only checks
                                whether the PVC can be restored, and writes nothing.
                              type: boolean
                            claim:
                              type: string
                            groupClass:
                              description: GroupClass is set if the PVCs are backed
                                up from a VolumeGroupSnapshot of that class.
                              type: string
                            hooks:
                              description: Hooks means that a pod of the PVCs has
                                hooks, which run around the snapshot or the copy.
                              type: boolean
                            pod:
                              type: string
                            pvcs:
                              description: PVCs lists all that the phase backs up
                                together, beginning with Claim.
                              items:
                                type: string
                              type: array
                            snapshotClasses:
                              additionalProperties:
                                type: string
                              description: SnapshotClasses is set if the PVCs can
                                be backed up from separate VolumeSnapshots. It has
                                the class for each.
                              type: object
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's index in the Blueprint's
                            action. It is internal bookkeeping, not for programs.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the progress figures of an ActionSet,
                            an action or a phase. A figure that is not known is left
                            out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures are based
                                on an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts the bytes and files that
                                a phase has handled.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes counts how many of totalBytes
                                    are done.
                                  format: int64
                                  type: integer
                                processedFiles:
                                  format: int64
                                  type: integer
                                readBytes:
                                  format: int64
                                  type: integer
                                totalBytes:
                                  format: int64
                                  type: integer
                                totalFiles:
                                  format: int64
                                  type: integer
                                transferredBytes:
                                  description: TransferredBytes counts the bytes sent
                                    to the store, after deduplication and compression.
                                  format: int64
                                  type: integer
                              type: object
                            lastTransitionTime:
                              format: date-time
                              type: string
                            percentCompleted:
                              description: PercentCompleted never falls, is at least
                                10.00 once started, and is 100.00 only on success.
                              type: string
                            rawPercent:
                              description: RawPercent is a phase's own percentage,
                                from which those of the action and the ActionSet are
                                computed.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is when the next attempt is due.
                            It is set between a failed attempt and the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are the restic snapshots that the
                            phase stored in the repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              consistency:
                                description: |-
                                  Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
                                  or per-file (files changed).
                                type: string
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file, stream or sqlite.
                                type: string
                              live:
                                description: Live means that a running pod was using
                                  the files.
                                type: boolean
                              name:
                                description: Name is the path as it was given, or
                                  the stream's name.
                                type: string
                              path:
                                description: Path is where the data sits inside the
                                  snapshot.
                                type: string
                            required:
                            - bytes
                            - files
                            - id
                            - kind
                            - name
                            - path
                            type: object
                          type: array
                        stages:
                          description: Stages is the stored state of a phase that
                            has several steps. It is internal bookkeeping, not for
                            programs.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes records what the phase is about to
                                do, and what its workers have found.
                              type: object
                            turn:
                              description: SubJob is set while the phase has a job
                                for a worker.
                              properties:
                                creates:
                                  description: Creates means that the job may create
                                    a repository, and so takes the installation's
                                    Lease.
                                  type: boolean
                                exclusive:
                                  description: Exclusive means that the job takes
                                    those locks exclusively.
                                  type: boolean
                                from:
                                  description: From is the phase's percentage at the
                                    start of the job.
                                  format: int32
                                  type: integer
                                last:
                                  description: Last means that the phase stores nothing
                                    after this job, whose worker can so write the
                                    backup's record.
                                  type: boolean
                                name:
                                  type: string
                                repositories:
                                  description: Repositories are the ids of the repositories
                                    that the job locks.
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when the job had its locks
                                    and the Lease, if it needs that. Its worker starts
                                    only then.
                                  format: date-time
                                  type: string
                                to:
                                  description: To is the phase's percentage at the
                                    end of the job.
                                  format: int32
                                  type: integer
                                tolerates:
                                  description: Tolerates lists the reasons of failures
                                    after which the phase goes on, or has * for all.
                                    An interrupt or the deadline always ends the phase.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts the worker jobs that the phase
                                has begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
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
                        waiting:
                          description: Waiting says what the phase is waiting for,
                            such as a pod that cannot be scheduled.
                          properties:
                            message:
                              type: string
                            reason:
                              description: Reason is the cause, in CamelCase.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        warnings:
                          description: Warnings are problems that did not fail the
                            phase.
                          items:
                            type: string
                          type: array
                        weight:
                          format: int32
                          type: integer
                      required:
                      - name
                      - state
                      type: object
                    volumeRestore:
                      description: |-
                        VolumeRestore records what a restore of volumes writes, and which workloads it has stopped.
                        It is internal bookkeeping, not for programs.
                      properties:
                        disturbance:
                          description: Disturbance says what used a PVC while the
                            restore needed it to be unused.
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
                        live:
                          description: Live means that the chosen files go into the
                            PVCs while pods use them, so that nothing is stopped.
                          type: boolean
                        loadPending:
                          description: LoadPending means that the backup's dump has
                            yet to be loaded into its server.
                          type: boolean
                        source:
                          description: Source names the source of the backup.
                          type: string
                        stage:
                          description: RestoreStage is the stage that a restore of
                            volumes has reached.
                          type: string
                        stopped:
                          items:
                            description: StoppedWorkload is a workload that is scaled
                              to zero for the restore.
                            properties:
                              fingerprint:
                                description: |-
                                  Fingerprint is a hash of the fields that decide whether the workload runs pods, taken while it is stopped.
                                  A new annotation raises a Deployment's generation, but does not change the fingerprint.
                                type: string
                              generation:
                                description: Generation is the workload's generation
                                  while it is stopped. Any change of the replica count
                                  raises it.
                                format: int64
                                type: integer
                              inherited:
                                description: Inherited means that an earlier restore
                                  left the workload stopped, so this restore starts
                                  it only if it succeeds.
                                type: boolean
                              kind:
                                type: string
                              name:
                                type: string
                              replicas:
                                description: Replicas is the replica count to scale
                                  back to.
                                format: int32
                                type: integer
                              uid:
                                type: string
                            required:
                            - kind
                            - name
                            - replicas
                            - uid
                            type: object
                          type: array
                        volumes:
                          items:
                            description: Volume is a part of a backup, and the PVC
                              that it is restored to.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              claim:
                                description: Claim names the PVC that receives the
                                  part.
                                type: string
                              dump:
                                description: Dump names the engine whose dump stands
                                  in for some of the part's files.
                                type: string
                              extras:
                                description: Extras means that the part has other
                                  files among that server's own.
                                type: boolean
                              files:
                                description: Files counts the part's files.
                                format: int64
                                type: integer
                              groups:
                                description: Groups lists the groups that own the
                                  part's files. A long list is truncated.
                                items:
                                  format: int64
                                  type: integer
                                type: array
                              includes:
                                description: Includes are those of the restore's include
                                  patterns that apply to the part.
                                items:
                                  type: string
                                type: array
                              kept:
                                description: Kept is the id of the part's restic snapshot,
                                  if the cluster has the same data in a VolumeSnapshot.
                                type: string
                              kind:
                                description: Kind is folder, file or stream.
                                type: string
                              part:
                                description: Part is the name of the backup's part.
                                  If it is empty, the PVC receives the backup's streams
                                  as files.
                                type: string
                              shape:
                                description: Shape describes the PVC that was backed
                                  up. It is used if the destination PVC has to be
                                  created.
                                properties:
                                  accessModes:
                                    items:
                                      type: string
                                    type: array
                                  block:
                                    description: Block means that the PVC is a block
                                      device.
                                    type: boolean
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  size:
                                    type: string
                                  storageClass:
                                    type: string
                                required:
                                - size
                                type: object
                              split:
                                description: Split means that the part has only a
                                  piece of a database, such as its data and not its
                                  write-ahead log.
                                type: boolean
                              users:
                                description: Users lists the users that own the part's
                                  files. A long list is truncated.
                                items:
                                  format: int64
                                  type: integer
                                type: array
                            required:
                            - bytes
                            - kind
                            type: object
                          type: array
                      required:
                      - source
                      - stage
                      type: object
                  required:
                  - blueprint
                  - name
                  - state
                  type: object
                type: array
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
              deadline:
                format: date-time
                type: string
              endTime:
                format: date-time
                type: string
              error:
                description: Error is the first failure.
                properties:
                  action:
                    type: string
                  lastLines:
                    description: LastLines is the end of what the phase printed, with
                      secrets masked.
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
              gates:
                description: |-
                  Gates names the locks that the ActionSet holds or waits for. A failed restore keeps the lock on its target.
                  It is internal bookkeeping, not for programs.
                items:
                  type: string
                type: array
              lastRule:
                description: LastRule names the controller's rule that last changed
                  something. It is internal bookkeeping, not for programs.
                type: string
              observedGeneration:
                format: int64
                type: integer
              progress:
                description: Progress holds the progress figures of an ActionSet,
                  an action or a phase. A figure that is not known is left out.
                properties:
                  bytesPerSecond:
                    format: int64
                    type: integer
                  estimated:
                    description: Estimated means that the figures are based on an
                      expected size or duration.
                    type: boolean
                  extraStats:
                    description: ExtraStats counts the bytes and files that a phase
                      has handled.
                    properties:
                      processedBytes:
                        description: ProcessedBytes counts how many of totalBytes
                          are done.
                        format: int64
                        type: integer
                      processedFiles:
                        format: int64
                        type: integer
                      readBytes:
                        format: int64
                        type: integer
                      totalBytes:
                        format: int64
                        type: integer
                      totalFiles:
                        format: int64
                        type: integer
                      transferredBytes:
                        description: TransferredBytes counts the bytes sent to the
                          store, after deduplication and compression.
                        format: int64
                        type: integer
                    type: object
                  lastTransitionTime:
                    format: date-time
                    type: string
                  percentCompleted:
                    description: PercentCompleted never falls, is at least 10.00 once
                      started, and is 100.00 only on success.
                    type: string
                  rawPercent:
                    description: RawPercent is a phase's own percentage, from which
                      those of the action and the ActionSet are computed.
                    type: string
                  runningPhase:
                    type: string
                  timeLeft:
                    description: TimeLeft is a duration such as 3m38s.
                    type: string
                type: object
              queuedTime:
                description: QueuedTime is when the ActionSet began to wait for pickup.
                format: date-time
                type: string
              startTime:
                description: StartTime is the time of pickup, from which the time
                  budget counts.
                format: date-time
                type: string
              state:
                description: State turns complete or failed only when every worker
                  has ended.
                enum:
                - pending
                - running
                - complete
                - failed
                - skipped
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
