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
                        reads. The default is the latest good one of the object.
                      type: string
                    blueprint:
                      description: Blueprint names a Blueprint of this namespace or,
                        failing that, a built-in one.
                      minLength: 1
                      type: string
                    configMaps:
                      additionalProperties:
                        description: |-
                          ObjectReference names an object, or with the kind Path a file or folder.
                          A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                        properties:
                          apiVersion:
                            description: APIVersion is GROUP/VERSION or, beside group,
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
                      type: object
                    drill:
                      description: Drill declares that the action reads a backup and
                        leaves its object alone, which then need not exist.
                      type: boolean
                    inlineBlueprint:
                      description: InlineBlueprint is a Blueprint's actions, used
                        in place of the named one's.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is the action's key in the Blueprint.
                      minLength: 1
                      type: string
                    object:
                      description: Object is what the action works on.
                      properties:
                        apiVersion:
                          description: APIVersion is GROUP/VERSION or, beside group,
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
                      description: PodAnnotations go on each worker pod. A phase's
                        own win.
                      type: object
                    podLabels:
                      additionalProperties:
                        type: string
                      description: PodLabels go on each worker pod. A phase's own
                        win.
                      type: object
                    podOverride:
                      description: PodOverride is a strategic merge patch for the
                        spec of each worker pod. It wins over a phase's own.
                      x-kubernetes-preserve-unknown-fields: true
                    profile:
                      description: Profile names the Profile that templates see, and
                        that Kanister's functions store to.
                      properties:
                        apiVersion:
                          description: APIVersion is GROUP/VERSION or, beside group,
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
                      description: 'Purpose declares the action a backup: it fails
                        if it stores nothing.'
                      enum:
                      - manual
                      - scheduled
                      - pre-upgrade
                      - failed-state
                      type: string
                    readBack:
                      description: ReadBack reads all that the action has stored before
                        the record calls it good.
                      type: boolean
                    repository:
                      description: Repository names a Repository of this namespace.
                      type: string
                    restore:
                      description: Restore declares the action a restore, as the name
                        restore does too.
                      properties:
                        allowIncomplete:
                          description: AllowIncomplete accepts a backup that is not
                            good.
                          type: boolean
                        delete:
                          description: Delete removes files that are not in the backup.
                          type: boolean
                        include:
                          description: Include restores only what matches these patterns.
                          items:
                            type: string
                          type: array
                        overwrite:
                          description: 'Overwrite allows replacing what holds data:
                            files, claims, databases and keys. What is empty or absent
                            needs none.'
                          type: boolean
                        skipVerify:
                          description: SkipVerify writes without reading the backup
                            back first.
                          type: boolean
                        sparse:
                          description: Sparse writes runs of zeros as holes.
                          type: boolean
                        to:
                          description: 'To receives the contents: a folder or, in
                            a cluster, pvc/NAME. The default is where they came from.'
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: delete works only on a whole restore, not with include
                        rule: '!(has(self.delete) && self.delete && has(self.include))'
                    secrets:
                      additionalProperties:
                        description: |-
                          ObjectReference names an object, or with the kind Path a file or folder.
                          A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                        properties:
                          apiVersion:
                            description: APIVersion is GROUP/VERSION or, beside group,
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
                      type: object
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
                type: string
              history:
                description: History makes the set the record of a run under another
                  operator. Its actions are never run.
                properties:
                  actions:
                    description: Actions follows spec.actions.
                    items:
                      description: PastAction is how one action went.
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
                          description: PastPhase is how one phase went.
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
                              description: State is where a set, an action or a phase
                                stands.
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
                            description: PastPhase is how one phase went.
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
                                description: State is where a set, an action or a
                                  phase stands.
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
                    description: Operator names what ran it, such as Kanister.
                    minLength: 1
                    type: string
                  startTime:
                    format: date-time
                    pattern: ^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$
                    type: string
                  state:
                    description: State is complete, failed or, if the end is not known,
                      running, which counts as failed.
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
                description: Local describes the caller, for phases that run as local
                  processes.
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
                    description: IgnoreImages runs a phase that names an image as
                      a local process all the same.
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
                description: ServiceAccountName is the account of this namespace as
                  which everything is done in a cluster. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              timeout:
                description: Timeout is the budget for all phases, from pickup. The
                  default is 24h.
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
          status:
            default:
              observedGeneration: -1
            description: ActionSetStatus is how far a run has come.
            properties:
              actions:
                description: Actions follows spec.actions, with the backup of a namespace
                  as one action for each workload or claim.
                items:
                  description: ActionStatus is how far one action has come.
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
                        files:
                          format: int64
                          type: integer
                        id:
                          type: string
                        live:
                          description: Live means that it holds files that a running
                            pod was using.
                          type: boolean
                        verified:
                          description: |-
                            Verified is how far this action has shown that the backup restores: structure (all that it needs
                            is in the store), data (it was read back) or restore (it was drilled).
                          type: string
                        verifiedTime:
                          description: VerifiedTime is when that was seen.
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
                      description: Call is the action's place in spec.actions.
                      format: int32
                      type: integer
                    claims:
                      description: Claims are the target's claims, which the gate
                        holds along with it.
                      items:
                        type: string
                      type: array
                    cleanupDeadline:
                      description: CleanupDeadline ends the deferPhase's budget.
                      format: date-time
                      type: string
                    deferPhase:
                      description: PhaseStatus is how far one phase has come.
                      properties:
                        attempts:
                          description: Attempts counts the tries begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage is what the phase found lost or damaged
                            in the repository while it looked for its backup's data.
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
                              description: Message names the cause and the cure.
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
                          description: Item is set if the Blueprint's phase was divided,
                            and says what this share works on.
                          properties:
                            check:
                              description: Check means that the claim is only looked
                                at, for what would keep a restore from writing it.
                              type: boolean
                            claim:
                              type: string
                            pod:
                              type: string
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's place in the Blueprint's
                            action.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the figures of a set, an action
                            or a phase. One that is not known is left out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures rest on
                                an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts what a phase has moved.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes is how much of TotalBytes
                                    is done.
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
                                  description: TransferredBytes went to the store,
                                    after deduplication and compression.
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
                              description: RawPercent is a phase's own measure, from
                                which the means are taken.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is set between a failed attempt and
                            the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are what the phase stored in the
                            repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file or stream.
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
                          description: Stages is what a phase of several steps has
                            to remember through a restart.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes are its intents, and what its workers
                                have found.
                              type: object
                            turn:
                              description: Turn is set while a worker has the phase.
                              properties:
                                creates:
                                  description: Creates means that it may create a
                                    repository, and so takes the installation's lease.
                                  type: boolean
                                exclusive:
                                  type: boolean
                                from:
                                  description: From and To are the percentages of
                                    the phase that it covers.
                                  format: int32
                                  type: integer
                                name:
                                  type: string
                                repositories:
                                  description: 'Repositories are the ids of those
                                    whose gates it passes: alone, if Exclusive is
                                    set.'
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when it had all that.
                                    Its worker starts only then.
                                  format: date-time
                                  type: string
                                to:
                                  format: int32
                                  type: integer
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts those begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
                          type: string
                        state:
                          description: State is where a set, an action or a phase
                            stands.
                          enum:
                          - pending
                          - running
                          - complete
                          - failed
                          - skipped
                          type: string
                        waiting:
                          description: Waiting says what holds the phase up now, such
                            as a pod that cannot be scheduled.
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
                          description: Warnings are what a person should know, though
                            the phase went on.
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
                          description: Message names the cause and the cure.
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
                      description: Member is set if the action is one share of the
                        backup of a namespace.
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
                        ObjectReference names an object, or with the kind Path a file or folder.
                        A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                      properties:
                        apiVersion:
                          description: APIVersion is GROUP/VERSION or, beside group,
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
                    phases:
                      items:
                        description: PhaseStatus is how far one phase has come.
                        properties:
                          attempts:
                            description: Attempts counts the tries begun.
                            format: int32
                            type: integer
                          damage:
                            description: Damage is what the phase found lost or damaged
                              in the repository while it looked for its backup's data.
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
                                description: Message names the cause and the cure.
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
                            description: Item is set if the Blueprint's phase was
                              divided, and says what this share works on.
                            properties:
                              check:
                                description: Check means that the claim is only looked
                                  at, for what would keep a restore from writing it.
                                type: boolean
                              claim:
                                type: string
                              pod:
                                type: string
                              stream:
                                description: Stream is the name under which the command's
                                  output is stored.
                                type: string
                            type: object
                          name:
                            type: string
                          origin:
                            description: Origin is the phase's place in the Blueprint's
                              action.
                            format: int32
                            type: integer
                          output:
                            additionalProperties:
                              type: string
                            type: object
                          progress:
                            description: Progress holds the figures of a set, an action
                              or a phase. One that is not known is left out.
                            properties:
                              bytesPerSecond:
                                format: int64
                                type: integer
                              estimated:
                                description: Estimated means that the figures rest
                                  on an expected size or duration.
                                type: boolean
                              extraStats:
                                description: ExtraStats counts what a phase has moved.
                                properties:
                                  processedBytes:
                                    description: ProcessedBytes is how much of TotalBytes
                                      is done.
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
                                    description: TransferredBytes went to the store,
                                      after deduplication and compression.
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
                                description: RawPercent is a phase's own measure,
                                  from which the means are taken.
                                type: string
                              runningPhase:
                                type: string
                              timeLeft:
                                description: TimeLeft is a duration such as 3m38s.
                                type: string
                            type: object
                          retryTime:
                            description: RetryTime is set between a failed attempt
                              and the next.
                            format: date-time
                            type: string
                          snapshots:
                            description: Snapshots are what the phase stored in the
                              repository.
                            items:
                              description: Snapshot is one restic snapshot of a backup.
                              properties:
                                bytes:
                                  format: int64
                                  type: integer
                                files:
                                  format: int64
                                  type: integer
                                id:
                                  type: string
                                kind:
                                  description: Kind is folder, file or stream.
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
                            description: Stages is what a phase of several steps has
                              to remember through a restart.
                            properties:
                              notes:
                                additionalProperties:
                                  type: string
                                description: Notes are its intents, and what its workers
                                  have found.
                                type: object
                              turn:
                                description: Turn is set while a worker has the phase.
                                properties:
                                  creates:
                                    description: Creates means that it may create
                                      a repository, and so takes the installation's
                                      lease.
                                    type: boolean
                                  exclusive:
                                    type: boolean
                                  from:
                                    description: From and To are the percentages of
                                      the phase that it covers.
                                    format: int32
                                    type: integer
                                  name:
                                    type: string
                                  repositories:
                                    description: 'Repositories are the ids of those
                                      whose gates it passes: alone, if Exclusive is
                                      set.'
                                    items:
                                      type: string
                                    type: array
                                  startTime:
                                    description: StartTime is when it had all that.
                                      Its worker starts only then.
                                    format: date-time
                                    type: string
                                  to:
                                    format: int32
                                    type: integer
                                required:
                                - name
                                type: object
                              turns:
                                description: Turns counts those begun.
                                format: int32
                                type: integer
                            type: object
                          startTime:
                            format: date-time
                            type: string
                          state:
                            description: State is where a set, an action or a phase
                              stands.
                            enum:
                            - pending
                            - running
                            - complete
                            - failed
                            - skipped
                            type: string
                          waiting:
                            description: Waiting says what holds the phase up now,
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
                            description: Warnings are what a person should know, though
                              the phase went on.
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
                      description: Progress holds the figures of a set, an action
                        or a phase. One that is not known is left out.
                      properties:
                        bytesPerSecond:
                          format: int64
                          type: integer
                        estimated:
                          description: Estimated means that the figures rest on an
                            expected size or duration.
                          type: boolean
                        extraStats:
                          description: ExtraStats counts what a phase has moved.
                          properties:
                            processedBytes:
                              description: ProcessedBytes is how much of TotalBytes
                                is done.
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
                              description: TransferredBytes went to the store, after
                                deduplication and compression.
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
                          description: RawPercent is a phase's own measure, from which
                            the means are taken.
                          type: string
                        runningPhase:
                          type: string
                        timeLeft:
                          description: TimeLeft is a duration such as 3m38s.
                          type: string
                      type: object
                    readBack:
                      description: ReadBack reads what the action has stored, if the
                        call asks for that.
                      properties:
                        attempts:
                          description: Attempts counts the tries begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage is what the phase found lost or damaged
                            in the repository while it looked for its backup's data.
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
                              description: Message names the cause and the cure.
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
                          description: Item is set if the Blueprint's phase was divided,
                            and says what this share works on.
                          properties:
                            check:
                              description: Check means that the claim is only looked
                                at, for what would keep a restore from writing it.
                              type: boolean
                            claim:
                              type: string
                            pod:
                              type: string
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's place in the Blueprint's
                            action.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the figures of a set, an action
                            or a phase. One that is not known is left out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures rest on
                                an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts what a phase has moved.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes is how much of TotalBytes
                                    is done.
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
                                  description: TransferredBytes went to the store,
                                    after deduplication and compression.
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
                              description: RawPercent is a phase's own measure, from
                                which the means are taken.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is set between a failed attempt and
                            the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are what the phase stored in the
                            repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file or stream.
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
                          description: Stages is what a phase of several steps has
                            to remember through a restart.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes are its intents, and what its workers
                                have found.
                              type: object
                            turn:
                              description: Turn is set while a worker has the phase.
                              properties:
                                creates:
                                  description: Creates means that it may create a
                                    repository, and so takes the installation's lease.
                                  type: boolean
                                exclusive:
                                  type: boolean
                                from:
                                  description: From and To are the percentages of
                                    the phase that it covers.
                                  format: int32
                                  type: integer
                                name:
                                  type: string
                                repositories:
                                  description: 'Repositories are the ids of those
                                    whose gates it passes: alone, if Exclusive is
                                    set.'
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when it had all that.
                                    Its worker starts only then.
                                  format: date-time
                                  type: string
                                to:
                                  format: int32
                                  type: integer
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts those begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
                          type: string
                        state:
                          description: State is where a set, an action or a phase
                            stands.
                          enum:
                          - pending
                          - running
                          - complete
                          - failed
                          - skipped
                          type: string
                        waiting:
                          description: Waiting says what holds the phase up now, such
                            as a pod that cannot be scheduled.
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
                          description: Warnings are what a person should know, though
                            the phase went on.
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
                      description: Record writes the backup record, when the last
                        phase's worker could not.
                      properties:
                        attempts:
                          description: Attempts counts the tries begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage is what the phase found lost or damaged
                            in the repository while it looked for its backup's data.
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
                              description: Message names the cause and the cure.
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
                          description: Item is set if the Blueprint's phase was divided,
                            and says what this share works on.
                          properties:
                            check:
                              description: Check means that the claim is only looked
                                at, for what would keep a restore from writing it.
                              type: boolean
                            claim:
                              type: string
                            pod:
                              type: string
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's place in the Blueprint's
                            action.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the figures of a set, an action
                            or a phase. One that is not known is left out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures rest on
                                an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts what a phase has moved.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes is how much of TotalBytes
                                    is done.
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
                                  description: TransferredBytes went to the store,
                                    after deduplication and compression.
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
                              description: RawPercent is a phase's own measure, from
                                which the means are taken.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is set between a failed attempt and
                            the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are what the phase stored in the
                            repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file or stream.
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
                          description: Stages is what a phase of several steps has
                            to remember through a restart.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes are its intents, and what its workers
                                have found.
                              type: object
                            turn:
                              description: Turn is set while a worker has the phase.
                              properties:
                                creates:
                                  description: Creates means that it may create a
                                    repository, and so takes the installation's lease.
                                  type: boolean
                                exclusive:
                                  type: boolean
                                from:
                                  description: From and To are the percentages of
                                    the phase that it covers.
                                  format: int32
                                  type: integer
                                name:
                                  type: string
                                repositories:
                                  description: 'Repositories are the ids of those
                                    whose gates it passes: alone, if Exclusive is
                                    set.'
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when it had all that.
                                    Its worker starts only then.
                                  format: date-time
                                  type: string
                                to:
                                  format: int32
                                  type: integer
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts those begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
                          type: string
                        state:
                          description: State is where a set, an action or a phase
                            stands.
                          enum:
                          - pending
                          - running
                          - complete
                          - failed
                          - skipped
                          type: string
                        waiting:
                          description: Waiting says what holds the phase up now, such
                            as a pod that cannot be scheduled.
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
                          description: Warnings are what a person should know, though
                            the phase went on.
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
                    repositoryID:
                      description: RepositoryID is restic's id of the repository,
                        as found before pickup.
                      type: string
                    repositoryPlace:
                      description: RepositoryPlace tells that from its replicas.
                      type: string
                    repositoryURL:
                      description: RepositoryURL is where it was found. The whole
                        action uses that one place.
                      type: string
                    restored:
                      description: Restored is the backup that the action reads.
                      properties:
                        bytes:
                          format: int64
                          type: integer
                        files:
                          format: int64
                          type: integer
                        id:
                          type: string
                        live:
                          description: Live means that it holds files that a running
                            pod was using.
                          type: boolean
                        verified:
                          description: |-
                            Verified is how far this action has shown that the backup restores: structure (all that it needs
                            is in the store), data (it was read back) or restore (it was drilled).
                          type: string
                        verifiedTime:
                          description: VerifiedTime is when that was seen.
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
                        For one that is reached through the pods of the action's object, the host is KIND/NAME.
                      type: string
                    startTime:
                      description: StartTime is what templates see as .Time.
                      format: date-time
                      type: string
                    state:
                      description: State is where a set, an action or a phase stands.
                      enum:
                      - pending
                      - running
                      - complete
                      - failed
                      - skipped
                      type: string
                    target:
                      description: 'Target is what the action reads or writes, as
                        its gate knows it: with links resolved.'
                      type: string
                    targetWritten:
                      description: TargetWritten means that a restore may have begun
                        to change live data.
                      type: boolean
                    tidy:
                      description: Tidy removes what a failed phase had made for its
                        own use, such as a temporary database.
                      properties:
                        attempts:
                          description: Attempts counts the tries begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage is what the phase found lost or damaged
                            in the repository while it looked for its backup's data.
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
                              description: Message names the cause and the cure.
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
                          description: Item is set if the Blueprint's phase was divided,
                            and says what this share works on.
                          properties:
                            check:
                              description: Check means that the claim is only looked
                                at, for what would keep a restore from writing it.
                              type: boolean
                            claim:
                              type: string
                            pod:
                              type: string
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's place in the Blueprint's
                            action.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the figures of a set, an action
                            or a phase. One that is not known is left out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures rest on
                                an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts what a phase has moved.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes is how much of TotalBytes
                                    is done.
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
                                  description: TransferredBytes went to the store,
                                    after deduplication and compression.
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
                              description: RawPercent is a phase's own measure, from
                                which the means are taken.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is set between a failed attempt and
                            the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are what the phase stored in the
                            repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file or stream.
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
                          description: Stages is what a phase of several steps has
                            to remember through a restart.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes are its intents, and what its workers
                                have found.
                              type: object
                            turn:
                              description: Turn is set while a worker has the phase.
                              properties:
                                creates:
                                  description: Creates means that it may create a
                                    repository, and so takes the installation's lease.
                                  type: boolean
                                exclusive:
                                  type: boolean
                                from:
                                  description: From and To are the percentages of
                                    the phase that it covers.
                                  format: int32
                                  type: integer
                                name:
                                  type: string
                                repositories:
                                  description: 'Repositories are the ids of those
                                    whose gates it passes: alone, if Exclusive is
                                    set.'
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when it had all that.
                                    Its worker starts only then.
                                  format: date-time
                                  type: string
                                to:
                                  format: int32
                                  type: integer
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts those begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
                          type: string
                        state:
                          description: State is where a set, an action or a phase
                            stands.
                          enum:
                          - pending
                          - running
                          - complete
                          - failed
                          - skipped
                          type: string
                        waiting:
                          description: Waiting says what holds the phase up now, such
                            as a pod that cannot be scheduled.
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
                          description: Warnings are what a person should know, though
                            the phase went on.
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
                      description: Unlock clears the repository lock that a killed
                        worker may have left.
                      properties:
                        attempts:
                          description: Attempts counts the tries begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage is what the phase found lost or damaged
                            in the repository while it looked for its backup's data.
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
                              description: Message names the cause and the cure.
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
                          description: Item is set if the Blueprint's phase was divided,
                            and says what this share works on.
                          properties:
                            check:
                              description: Check means that the claim is only looked
                                at, for what would keep a restore from writing it.
                              type: boolean
                            claim:
                              type: string
                            pod:
                              type: string
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's place in the Blueprint's
                            action.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the figures of a set, an action
                            or a phase. One that is not known is left out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures rest on
                                an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts what a phase has moved.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes is how much of TotalBytes
                                    is done.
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
                                  description: TransferredBytes went to the store,
                                    after deduplication and compression.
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
                              description: RawPercent is a phase's own measure, from
                                which the means are taken.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is set between a failed attempt and
                            the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are what the phase stored in the
                            repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file or stream.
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
                          description: Stages is what a phase of several steps has
                            to remember through a restart.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes are its intents, and what its workers
                                have found.
                              type: object
                            turn:
                              description: Turn is set while a worker has the phase.
                              properties:
                                creates:
                                  description: Creates means that it may create a
                                    repository, and so takes the installation's lease.
                                  type: boolean
                                exclusive:
                                  type: boolean
                                from:
                                  description: From and To are the percentages of
                                    the phase that it covers.
                                  format: int32
                                  type: integer
                                name:
                                  type: string
                                repositories:
                                  description: 'Repositories are the ids of those
                                    whose gates it passes: alone, if Exclusive is
                                    set.'
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when it had all that.
                                    Its worker starts only then.
                                  format: date-time
                                  type: string
                                to:
                                  format: int32
                                  type: integer
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts those begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
                          type: string
                        state:
                          description: State is where a set, an action or a phase
                            stands.
                          enum:
                          - pending
                          - running
                          - complete
                          - failed
                          - skipped
                          type: string
                        waiting:
                          description: Waiting says what holds the phase up now, such
                            as a pod that cannot be scheduled.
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
                          description: Warnings are what a person should know, though
                            the phase went on.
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
                      description: Verify reads a backup back before the first phase
                        of a restore or a drill.
                      properties:
                        attempts:
                          description: Attempts counts the tries begun.
                          format: int32
                          type: integer
                        damage:
                          description: Damage is what the phase found lost or damaged
                            in the repository while it looked for its backup's data.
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
                              description: Message names the cause and the cure.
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
                          description: Item is set if the Blueprint's phase was divided,
                            and says what this share works on.
                          properties:
                            check:
                              description: Check means that the claim is only looked
                                at, for what would keep a restore from writing it.
                              type: boolean
                            claim:
                              type: string
                            pod:
                              type: string
                            stream:
                              description: Stream is the name under which the command's
                                output is stored.
                              type: string
                          type: object
                        name:
                          type: string
                        origin:
                          description: Origin is the phase's place in the Blueprint's
                            action.
                          format: int32
                          type: integer
                        output:
                          additionalProperties:
                            type: string
                          type: object
                        progress:
                          description: Progress holds the figures of a set, an action
                            or a phase. One that is not known is left out.
                          properties:
                            bytesPerSecond:
                              format: int64
                              type: integer
                            estimated:
                              description: Estimated means that the figures rest on
                                an expected size or duration.
                              type: boolean
                            extraStats:
                              description: ExtraStats counts what a phase has moved.
                              properties:
                                processedBytes:
                                  description: ProcessedBytes is how much of TotalBytes
                                    is done.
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
                                  description: TransferredBytes went to the store,
                                    after deduplication and compression.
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
                              description: RawPercent is a phase's own measure, from
                                which the means are taken.
                              type: string
                            runningPhase:
                              type: string
                            timeLeft:
                              description: TimeLeft is a duration such as 3m38s.
                              type: string
                          type: object
                        retryTime:
                          description: RetryTime is set between a failed attempt and
                            the next.
                          format: date-time
                          type: string
                        snapshots:
                          description: Snapshots are what the phase stored in the
                            repository.
                          items:
                            description: Snapshot is one restic snapshot of a backup.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              files:
                                format: int64
                                type: integer
                              id:
                                type: string
                              kind:
                                description: Kind is folder, file or stream.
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
                          description: Stages is what a phase of several steps has
                            to remember through a restart.
                          properties:
                            notes:
                              additionalProperties:
                                type: string
                              description: Notes are its intents, and what its workers
                                have found.
                              type: object
                            turn:
                              description: Turn is set while a worker has the phase.
                              properties:
                                creates:
                                  description: Creates means that it may create a
                                    repository, and so takes the installation's lease.
                                  type: boolean
                                exclusive:
                                  type: boolean
                                from:
                                  description: From and To are the percentages of
                                    the phase that it covers.
                                  format: int32
                                  type: integer
                                name:
                                  type: string
                                repositories:
                                  description: 'Repositories are the ids of those
                                    whose gates it passes: alone, if Exclusive is
                                    set.'
                                  items:
                                    type: string
                                  type: array
                                startTime:
                                  description: StartTime is when it had all that.
                                    Its worker starts only then.
                                  format: date-time
                                  type: string
                                to:
                                  format: int32
                                  type: integer
                              required:
                              - name
                              type: object
                            turns:
                              description: Turns counts those begun.
                              format: int32
                              type: integer
                          type: object
                        startTime:
                          format: date-time
                          type: string
                        state:
                          description: State is where a set, an action or a phase
                            stands.
                          enum:
                          - pending
                          - running
                          - complete
                          - failed
                          - skipped
                          type: string
                        waiting:
                          description: Waiting says what holds the phase up now, such
                            as a pod that cannot be scheduled.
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
                          description: Warnings are what a person should know, though
                            the phase went on.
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
                      description: VolumeRestore is what a restore of volumes writes,
                        and what it has stopped for that.
                      properties:
                        disturbance:
                          description: Disturbance says what used a claim while it
                            had to be left alone.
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
                              description: Message names the cause and the cure.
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
                        source:
                          description: Source is what the backup was taken of.
                          type: string
                        stage:
                          description: RestoreStage is how far a restore of volumes
                            has come.
                          type: string
                        stopped:
                          items:
                            description: StoppedWorkload is a workload that is scaled
                              to zero for the restore.
                            properties:
                              fingerprint:
                                description: |-
                                  Fingerprint is a hash of what decides whether the workload runs pods, taken while it is stopped.
                                  A new annotation raises a Deployment's generation, but leaves this as it is.
                                type: string
                              generation:
                                description: Generation is the workload's while it
                                  is stopped. Any change of its replica count raises
                                  it.
                                format: int64
                                type: integer
                              inherited:
                                description: Inherited means that an earlier restore
                                  left it stopped, so only success may start it.
                                type: boolean
                              kind:
                                type: string
                              name:
                                type: string
                              replicas:
                                description: Replicas is the count to go back to.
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
                            description: Volume is a part of a backup, and where it
                              goes.
                            properties:
                              bytes:
                                format: int64
                                type: integer
                              claim:
                                description: Claim receives it.
                                type: string
                              groups:
                                items:
                                  format: int64
                                  type: integer
                                type: array
                              kind:
                                description: Kind is folder, file or stream.
                                type: string
                              part:
                                description: Part is the part's name. Without one,
                                  the claim receives the backup's streams as files.
                                type: string
                              shape:
                                description: Shape is that of the claim that was backed
                                  up, for one that has to be created.
                                properties:
                                  accessModes:
                                    items:
                                      type: string
                                    type: array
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
                              users:
                                description: Users and Groups own its files. A long
                                  list is cut short.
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
                    description: Message names the cause and the cure.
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
                description: Gates are the gates that the set holds or waits for.
                  A failed restore keeps its target's.
                items:
                  type: string
                type: array
              lastRule:
                description: LastRule names the rule that last changed something.
                type: string
              observedGeneration:
                format: int64
                type: integer
              progress:
                description: Progress holds the figures of a set, an action or a phase.
                  One that is not known is left out.
                properties:
                  bytesPerSecond:
                    format: int64
                    type: integer
                  estimated:
                    description: Estimated means that the figures rest on an expected
                      size or duration.
                    type: boolean
                  extraStats:
                    description: ExtraStats counts what a phase has moved.
                    properties:
                      processedBytes:
                        description: ProcessedBytes is how much of TotalBytes is done.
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
                        description: TransferredBytes went to the store, after deduplication
                          and compression.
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
                    description: RawPercent is a phase's own measure, from which the
                      means are taken.
                    type: string
                  runningPhase:
                    type: string
                  timeLeft:
                    description: TimeLeft is a duration such as 3m38s.
                    type: string
                type: object
              queuedTime:
                description: QueuedTime is when the set began to wait for pickup.
                format: date-time
                type: string
              startTime:
                description: StartTime is the pickup, from which the budget counts.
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
