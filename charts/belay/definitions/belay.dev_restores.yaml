---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: restores.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Restore
    listKind: RestoreList
    plural: restores
    singular: restore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.plan.source
      name: Source
      type: string
    - jsonPath: .status.plan.backup
      name: Backup
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.progress.percentCompleted
      name: Percent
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
        description: |-
          Restore brings one backup back: a namespace, a workload, a PVC, a database or a directory. Its work is an ActionSet of the same name.
          A failed Restore is tried again when its spec changes, or when the annotation belay.dev/retry gets a new value.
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
            description: RestoreSpec says which backup to restore, and how.
            properties:
              allowIncomplete:
                description: AllowIncomplete accepts a backup that is not good.
                type: boolean
              at:
                description: At is the moment to recover a PostgreSQL server to that
                  a Schedule protects continuously. It is a time with its offset,
                  or latest.
                maxLength: 64
                type: string
              backup:
                description: Backup is the id of a backup, a prefix of that, or the
                  name of its ActionSet. The default is latest, the source's newest
                  good backup.
                type: string
              before:
                description: Before narrows latest to the backups that began before
                  this time.
                format: date-time
                type: string
              blueprint:
                description: Blueprint names the Blueprint whose action restore runs.
                  The default is the backup's own.
                type: string
              cleanupTimeout:
                description: CleanupTimeout is the budget for a deferPhase. The default
                  is 10m.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              configMaps:
                additionalProperties:
                  description: |-
                    ObjectReference names an object or, with the kind Path, a file or directory.
                    A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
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
                type: object
              delete:
                description: Delete removes files that are not in the backup.
                type: boolean
              dryRun:
                description: DryRun only shows the plan in status, and has the API
                  server check each object. Set it to false to run the restore.
                type: boolean
              exclude:
                description: Exclude leaves out the objects of a namespace that match
                  one of these patterns, and their data. It takes precedence over
                  include.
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
              inlineBlueprint:
                description: InlineBlueprint holds a Blueprint's actions, which are
                  used instead of the named Blueprint's.
                x-kubernetes-preserve-unknown-fields: true
              local:
                description: Local describes the environment of the Blueprints' commands.
                  In a cluster, only its envSecret counts.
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
              options:
                additionalProperties:
                  type: string
                description: Options are for the Blueprints of the restore. They take
                  precedence over those that the backup has recorded.
                type: object
              overwrite:
                description: |-
                  Overwrite allows the restore to replace files, PVCs, databases and keys that hold data, and objects that have changed.
                  An empty or missing destination does not need it.
                type: boolean
              patches:
                description: Patches change the objects of a namespace before they
                  are created, in order.
                items:
                  description: ObjectPatch changes the saved objects that match a
                    pattern.
                  properties:
                    patch:
                      description: Patch is YAML or JSON. A list is a JSON patch.
                        A map is a strategic merge patch or, for a custom resource,
                        a merge patch.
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
              pickupTimeout:
                description: PickupTimeout limits the wait for the Repository and
                  its listing, by default to 15m. It then limits the wait for pickup.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              podAnnotations:
                additionalProperties:
                  type: string
                type: object
              podLabels:
                additionalProperties:
                  type: string
                type: object
              podOverride:
                description: PodOverride is a strategic merge patch for the spec of
                  each worker pod.
                x-kubernetes-preserve-unknown-fields: true
              profile:
                description: Profile names the Profile that templates see.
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
              repository:
                description: Repository names a Repository of this namespace.
                minLength: 1
                type: string
              secrets:
                additionalProperties:
                  description: |-
                    ObjectReference names an object or, with the kind Path, a file or directory.
                    A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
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
                type: object
              serviceAccountName:
                description: ServiceAccountName names the ServiceAccount in this namespace
                  as which everything is done. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              skipObjects:
                description: SkipObjects restores only the data of a namespace.
                type: boolean
              skipVerify:
                description: SkipVerify writes without reading the backup back first.
                type: boolean
              source:
                description: |-
                  Source is what was backed up, as [NAMESPACE:]KIND/NAME, or without a cluster as [HOST:]PATH.
                  In a cluster, the data goes to this Restore's namespace, wherever it came from.
                type: string
              sparse:
                description: Sparse writes runs of zeros as holes.
                type: boolean
              storageClasses:
                additionalProperties:
                  type: string
                description: StorageClasses maps the name of a storage class in the
                  backup to the one that new PVCs get.
                type: object
              timeout:
                description: Timeout is the time budget of each attempt, from the
                  pickup of its ActionSet. The default is 24h.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              to:
                description: |-
                  To is the destination: a directory or, in a cluster, pvc/NAME. A Restore also takes a workload, or namespace/NAME.
                  The default is the data's original location.
                type: string
              when:
                description: |-
                  When is Now for a Restore that runs once, and OnCreation for one that fills each new PVC whose dataSourceRef names it.
                  By default it is OnCreation as soon as a PVC or a StatefulSet names it, and it waits 15s for that before it creates a PVC itself.
                enum:
                - Now
                - OnCreation
                type: string
                x-kubernetes-validations:
                - message: when cannot be changed; create another Restore
                  rule: self == oldSelf
            required:
            - repository
            type: object
            x-kubernetes-validations:
            - message: delete works only on a whole restore, not with include
              rule: '!(has(self.delete) && self.delete && has(self.include))'
          status:
            default:
              observedGeneration: -1
            description: RestoreStatus reports the plan and the progress of a Restore.
            properties:
              actionSet:
                description: ActionSet names the ActionSet of the last attempt.
                type: string
              attempt:
                description: Attempt is internal bookkeeping, not for programs.
                properties:
                  created:
                    description: Created means that the ActionSet has been seen to
                      exist.
                    type: boolean
                  dryRun:
                    type: boolean
                  ended:
                    description: Ended means that the rights and the keys which were
                      lent for the attempt have been taken back.
                    type: boolean
                  generation:
                    description: Generation and Retry are the generation and the annotation
                      belay.dev/retry with which the attempt began.
                    format: int64
                    type: integer
                  name:
                    description: Name is the name that was asked for the attempt's
                      ActionSet.
                    type: string
                  number:
                    description: Number counts the attempts that have begun.
                    format: int32
                    type: integer
                  retry:
                    type: string
                  selection:
                    description: Selection is a hash of the fields that choose the
                      backup. While they stay the same, each attempt reads the same
                      backup.
                    type: string
                  startTime:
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
              endTime:
                format: date-time
                type: string
              error:
                description: Failure says why something failed.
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
              lastRule:
                description: LastRule names the controller's rule that last changed
                  something. It is internal bookkeeping, not for programs.
                type: string
              left:
                description: Left names the objects that could not be created. The
                  log of the ActionSet has all of them, if they are too many.
                items:
                  type: string
                type: array
              observedGeneration:
                format: int64
                type: integer
              onCreation:
                description: OnCreation means that the Restore fills the PVCs that
                  name it, and writes no other. Volumes reports on each of them.
                type: boolean
              plan:
                description: RestorePlan says what a restore reads, and where it writes.
                properties:
                  at:
                    description: At is the moment that a base backup is recovered
                      to.
                    type: string
                  backup:
                    description: Backup is the id of the chosen backup, and Time is
                      when that began.
                    type: string
                  namespace:
                    description: Namespace is the namespace that receives the backup.
                    type: string
                  overwrites:
                    description: Overwrites names what exists already, and is replaced
                      if it holds data.
                    items:
                      type: string
                    type: array
                  source:
                    type: string
                  steps:
                    items:
                      description: RestoreStep is one action of a plan. Steps with
                        the same stage run side by side.
                      properties:
                        backup:
                          type: string
                        blueprint:
                          type: string
                        destination:
                          description: Destination names the PVCs, the database server
                            or the objects that the step writes.
                          type: string
                        stage:
                          format: int32
                          type: integer
                      required:
                      - backup
                      - blueprint
                      - destination
                      - stage
                      type: object
                    type: array
                  time:
                    format: date-time
                    type: string
                required:
                - backup
                - source
                - time
                type: object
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
              state:
                description: State is the state of an ActionSet, an action or a phase.
                enum:
                - pending
                - running
                - complete
                - failed
                - skipped
                type: string
              volumes:
                items:
                  description: Fill reports on one PVC that names a Restore as its
                    data source.
                  properties:
                    attempt:
                      description: Attempt is internal bookkeeping, not for programs.
                      properties:
                        created:
                          description: Created means that the ActionSet has been seen
                            to exist.
                          type: boolean
                        number:
                          description: Number counts the attempts that have begun.
                          format: int32
                          type: integer
                        request:
                          description: Request joins the generation and the annotations
                            with which the attempt began.
                          type: string
                        startTime:
                          format: date-time
                          type: string
                      type: object
                    backup:
                      description: Backup is the id of the chosen backup. It is "nothing"
                        for a PVC that starts empty.
                      type: string
                    claim:
                      description: Claim and UID are the name and the UID of the PVC.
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
                    message:
                      type: string
                    reason:
                      description: Reason and Message say what the PVC waits for,
                        what it was filled from, or why it was not.
                      type: string
                    retryTime:
                      description: RetryTime is when a failed attempt is repeated,
                        if its cause may go away without a change to the Restore.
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
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    warnings:
                      description: Warnings come from the plan and from the phases.
                      items:
                        type: string
                      type: array
                  required:
                  - claim
                  - state
                  - uid
                  type: object
                type: array
              warnings:
                description: Warnings come from the plan and from the phases. They
                  also say what a copy has held back.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name of a Restore may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
