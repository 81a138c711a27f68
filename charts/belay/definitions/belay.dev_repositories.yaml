---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: repositories.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Repository
    listKind: RepositoryList
    plural: repositories
    shortNames:
    - repo
    singular: repository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .status.nextPrune
      name: Prune
      priority: 1
      type: string
    - jsonPath: .status.nextCheck
      name: Check
      priority: 1
      type: string
    - jsonPath: .status.lock.protectedUntil
      name: Locked until
      priority: 1
      type: string
    - jsonPath: .status.id
      name: ID
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Repository is a restic repository and the credentials that open
          it.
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
            description: RepositorySpec locates a repository.
            properties:
              asOf:
                description: AsOf shows a versioned bucket as it was at a time, by
                  the store's clock. Such a Repository can only be read.
                format: date-time
                type: string
              copyOf:
                description: |-
                  CopyOf names a Repository of this namespace. If this repository has to be created, it cuts files as that one does,
                  so that later backups into it share their data with the copies.
                type: string
              envFrom:
                description: |-
                  EnvFrom takes RESTIC_PASSWORD and the backend's variables from whole Secrets and ConfigMaps.
                  It takes precedence over secretRef, and a later entry takes precedence over an earlier one.
                items:
                  description: EnvSource is a Secret or a ConfigMap whose keys are
                    variables. Variables that restic does not use are ignored.
                  properties:
                    configMapRef:
                      description: EnvReference names an object of the same namespace.
                      properties:
                        name:
                          minLength: 1
                          type: string
                        optional:
                          description: Optional allows the object to be missing.
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      description: Prefix is put in front of each key.
                      type: string
                    secretRef:
                      description: EnvReference names an object of the same namespace.
                      properties:
                        name:
                          minLength: 1
                          type: string
                        optional:
                          description: Optional allows the object to be missing.
                          type: boolean
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set one of secretRef and configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 16
                type: array
              keysFrom:
                description: KeysFrom takes single values from keys of any name. It
                  takes precedence over secretRef and envFrom.
                items:
                  description: KeySource takes one value of a Repository from a key
                    of a Secret or a ConfigMap.
                  properties:
                    configMapKeyRef:
                      description: KeyReference names a key of an object of the same
                        namespace.
                      properties:
                        key:
                          minLength: 1
                          type: string
                        name:
                          minLength: 1
                          type: string
                        optional:
                          description: Optional lets the object or the key be missing.
                          type: boolean
                      required:
                      - key
                      - name
                      type: object
                    name:
                      description: Name is password, ca.crt, tls.crt, tls.key or one
                        of restic's variables. A trailing line break counts as part
                        of the password.
                      maxLength: 253
                      pattern: ^(ca\.crt|tls\.crt|tls\.key|[A-Za-z_][A-Za-z0-9_]*)$
                      type: string
                    secretKeyRef:
                      description: KeyReference names a key of an object of the same
                        namespace.
                      properties:
                        key:
                          minLength: 1
                          type: string
                        name:
                          minLength: 1
                          type: string
                        optional:
                          description: Optional lets the object or the key be missing.
                          type: boolean
                      required:
                      - key
                      - name
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set one of secretKeyRef and configMapKeyRef
                    rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              lock:
                description: Lock keeps every file of a repository under S3 Object
                  Lock.
                properties:
                  mode:
                    description: |-
                      Mode is governance, which keys with the right to bypass it can lift, or compliance, which nobody can.
                      The default is the mode of the bucket's default retention, or else governance.
                    enum:
                    - governance
                    - compliance
                    type: string
                  period:
                    description: Period is for how long any state of the repository
                      can be read again, whatever is deleted or overwritten.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                required:
                - period
                type: object
              options:
                additionalProperties:
                  type: string
                description: Options are restic's extended options, such as s3.region.
                type: object
              secretRef:
                description: SecretRef names a Secret with password, the backend's
                  variables and, optionally, ca.crt.
                properties:
                  name:
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: ServiceAccountName names the ServiceAccount that Belay
                  uses to open the repository in a cluster. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              tenant:
                description: |-
                  Tenant gives a namespace a key of its own to a repository. In a copy, uid is the id of the original repository, and nobody gets the key.
                  A BackupPolicy sets it. It is internal bookkeeping, not for programs.
                properties:
                  adopts:
                    description: Adopts means that the namespace may have the backups
                      of an earlier one.
                    type: boolean
                  gateway:
                    description: Gateway names the Secret from which the namespace's
                      password is derived, and Seed is a fingerprint of that.
                    type: string
                  guest:
                    description: Guest means that the policy has not been resumed
                      since it adopted the backups, so another cluster keeps its key.
                    type: boolean
                  namespace:
                    type: string
                  seed:
                    type: string
                  uid:
                    description: UID is the namespace's metadata.uid.
                    type: string
                  url:
                    description: URL is where the namespace reaches the repository.
                    type: string
                required:
                - gateway
                - namespace
                - seed
                - uid
                type: object
              url:
                description: URL is the location in restic's syntax or, in a cluster,
                  claim:NAME[/DIRECTORY].
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: 'must be an absolute path, or begin with s3:, rest:, sftp:,
                    gs:, azure:, b2:, swift:, rclone: or claim:'
                  rule: self.matches('^(/|local:/|(s3|rest|sftp|gs|azure|b2|swift|rclone|claim):.)')
                - message: must not hold a password; put the backend's variables into
                    the Secret
                  rule: '!self.matches(''^(rest|s3):[a-z+]+://[^/]*:[^/]*@'')'
            required:
            - url
            type: object
            x-kubernetes-validations:
            - message: nothing gives the password; set secretRef or envFrom, or add
                the name password to keysFrom
              rule: has(self.secretRef) || has(self.envFrom) && size(self.envFrom)
                > 0 || has(self.keysFrom) && self.keysFrom.exists(k, k.name == 'password')
            - message: keysFrom needs both of tls.crt and tls.key, or neither
              rule: '!has(self.keysFrom) || self.keysFrom.exists(k, k.name == ''tls.crt'')
                == self.keysFrom.exists(k, k.name == ''tls.key'')'
            - message: lock needs a URL that begins with s3:, and no asOf
              rule: '!has(self.lock) || self.url.startsWith(''s3:'') && !has(self.asOf)'
            - message: asOf needs a URL that begins with s3:, or that of a BackupPolicy's
                gateway
              rule: '!has(self.asOf) || self.url.matches(''^(s3|rest):'')'
            - message: asOf cannot be changed; create another Repository
              rule: has(self.asOf) == has(oldSelf.asOf) && (!has(self.asOf) || self.asOf
                == oldSelf.asOf)
          status:
            default:
              observedGeneration: -1
            description: RepositoryStatus reports what Belay knows of a repository.
            properties:
              access:
                description: Access describes the last attempt to open the repository.
                  It is internal bookkeeping, not for programs.
                properties:
                  askedAt:
                    description: AskedAt is when the last attempt began.
                    format: date-time
                    type: string
                  createdAt:
                    description: CreatedAt is set if this object created the repository.
                    format: date-time
                    type: string
                  creating:
                    description: Creating means that the location was found empty,
                      and is about to be initialised.
                    type: boolean
                  deadline:
                    description: Deadline is set while an attempt is under way.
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
                  errorAt:
                    format: date-time
                    type: string
                  inputs:
                    description: Inputs identifies the versions of the spec and its
                      Secrets that were tried.
                    type: string
                  receivedAt:
                    description: ReceivedAt is when the repository last opened.
                    format: date-time
                    type: string
                  refresh:
                    description: Refresh is the value of the annotation belay.dev/refresh
                      that the attempt answers.
                    type: string
                  settledAsk:
                    description: SettledAsk is the start time of the last attempt
                      that has ended.
                    format: date-time
                    type: string
                  unseen:
                    description: Unseen means that the worker which may initialise
                      the location is also the first to look at it.
                    type: boolean
                  waiting:
                    description: Waiting says what the attempt's worker is waiting
                      for.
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
                type: object
              changedAt:
                description: |-
                  ChangedAt is when a run last changed the repository. A listing from before then is out of date.
                  It is internal bookkeeping, not for programs.
                format: date-time
                type: string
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
              damageFoundBy:
                description: DamageFoundBy names, as NAMESPACE/NAME, the ActionSet
                  that has found the damage which the condition Damaged reports.
                type: string
              drills:
                description: Drills lists the results of the latest drills, one for
                  each backup, oldest first.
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
                        to be restored and become ready, if the drill was made with
                        `belay drill --start`.
                      type: string
                    reason:
                      description: Reason is the cause of the failure, if the drill
                        failed.
                      type: string
                    restoreTime:
                      description: RestoreTime is how long the restore took, if the
                        drill passed.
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
              id:
                description: ID is restic's id of the repository. Once the id is known,
                  a missing repository is never created again.
                type: string
              lastCheck:
                description: LastCheck is when a check last passed, whoever started
                  it.
                format: date-time
                type: string
              lastPrune:
                description: LastPrune is when a prune last succeeded, whoever started
                  it.
                format: date-time
                type: string
              lastRule:
                description: LastRule names the controller's rule that last changed
                  something. It is internal bookkeeping, not for programs.
                type: string
              listing:
                description: Listing is left out until Belay has listed the repository.
                properties:
                  backups:
                    description: Backups has the last good backup of each source in
                      this namespace, for each Schedule and database server. The newest
                      is last.
                    items:
                      description: ListedBackup is a backup that a repository holds.
                      properties:
                        actionSet:
                          type: string
                        bytes:
                          format: int64
                          type: integer
                        consistency:
                          description: Consistency is application, snapshot, quiet,
                            per-file or unknown.
                          type: string
                        id:
                          description: ID is the backup's id, as `belay backups` shows
                            it.
                          type: string
                        member:
                          description: Member means that the backup is a member of
                            the backup of a namespace.
                          type: boolean
                        members:
                          description: Members are the sources that make up the backup
                            of a namespace.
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
                          description: Sequence orders backups even if a clock was
                            wrong. It is greater than the start time, in microseconds,
                            of each earlier backup.
                          format: int64
                          type: integer
                        server:
                          description: Server is the host and port of the database
                            server that was backed up.
                          type: string
                        source:
                          description: Source is the name of the backup's application
                            in `belay status`.
                          type: string
                        state:
                          description: State is good or copied. In a Schedule's status
                            it may also be suspect.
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
                    type: array
                  hasCopies:
                    description: |-
                      HasCopies means that the ConfigMap with the whole listing records which copied snapshots are intact.
                      It is internal bookkeeping, not for programs.
                    type: boolean
                  partial:
                    description: Partial means that some sources were left out for
                      lack of room.
                    type: boolean
                  time:
                    description: Time is when the listing began.
                    format: date-time
                    type: string
                  version:
                    description: Version is the resourceVersion of the ConfigMap that
                      holds the whole listing. It is internal bookkeeping, not for
                      programs.
                    type: string
                required:
                - time
                - version
                type: object
              lock:
                description: LockStatus reports how long a repository is protected.
                properties:
                  checkedAt:
                    description: CheckedAt is when the locks were last extended.
                    format: date-time
                    type: string
                  error:
                    description: Error says why the last extension has failed, or
                      what it has found overwritten.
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
                  mode:
                    description: Mode is governance or compliance.
                    type: string
                  protectedUntil:
                    description: ProtectedUntil is the earliest time at which the
                      lock on any file that the repository had at checkedAt ends.
                    format: date-time
                    type: string
                type: object
              nextCheck:
                description: NextCheck is when the global check is due.
                format: date-time
                type: string
              nextPrune:
                description: |-
                  NextPrune is when the global prune is due.
                  It is left out while no Schedule uses the repository, or while the repository is damaged.
                format: date-time
                type: string
              observedGeneration:
                format: int64
                type: integer
              place:
                description: |-
                  Place is a hash of the location where the repository was found.
                  Repository objects with the same id and place point at one repository. It is internal bookkeeping, not for programs.
                type: string
              tenant:
                description: TenantStatus is the result of giving a namespace its
                  key. It is internal bookkeeping, not for programs.
                properties:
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
                  for:
                    description: For identifies the namespace and the seed.
                    type: string
                  key:
                    description: Key is the id of the namespace's key in the repository.
                    type: string
                required:
                - for
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
