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
    - jsonPath: .status.id
      name: ID
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Repository is a restic repository and the way into it.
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
              envFrom:
                description: EnvFrom takes RESTIC_PASSWORD and the backend's variables
                  from whole objects. It wins over secretRef, and a later entry over
                  an earlier.
                items:
                  description: EnvSource is a Secret or a ConfigMap whose keys are
                    variables. Those that restic has no use for are passed over.
                  properties:
                    configMapRef:
                      description: EnvReference names an object of the same namespace.
                      properties:
                        name:
                          minLength: 1
                          type: string
                        optional:
                          description: Optional lets it be missing.
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      description: Prefix goes before each key.
                      type: string
                    secretRef:
                      description: EnvReference names an object of the same namespace.
                      properties:
                        name:
                          minLength: 1
                          type: string
                        optional:
                          description: Optional lets it be missing.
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
                  wins over secretRef and envFrom.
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
                        of restic's variables. The password is taken with any line
                        break at its end.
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
                description: ServiceAccountName is the account as which the repository
                  is opened in a cluster. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              url:
                description: URL is the location in restic's syntax or, in a cluster,
                  claim:NAME[/FOLDER].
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
          status:
            default:
              observedGeneration: -1
            description: RepositoryStatus is what is known of a repository.
            properties:
              access:
                description: RepositoryAccess is the state of the last attempt to
                  open a repository.
                properties:
                  askedAt:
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
                    description: SettledAsk is when the last attempt that has ended
                      began.
                    format: date-time
                    type: string
                  waiting:
                    description: Waiting says what holds the attempt's worker up.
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
                description: ChangedAt is when a run last changed the repository.
                  A catalogue from before then is out of date.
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
              drills:
                description: Drills are the latest, one for each backup, oldest first.
                items:
                  description: DrillResult is how the drill of one backup went.
                  properties:
                    actionSet:
                      description: ActionSet is NAMESPACE/NAME.
                      type: string
                    backup:
                      type: string
                    passed:
                      type: boolean
                    reason:
                      description: Reason is that of a failure.
                      type: string
                    restoreTime:
                      description: RestoreTime is how long the restore took, if the
                        drill passed.
                      type: string
                    time:
                      description: Time is when it ended.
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
                description: ID is restic's id. Once it is known, a missing repository
                  is never created again.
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
                description: LastRule names the rule that last changed something.
                type: string
              listing:
                description: Listing is left out until Belay has listed the repository.
                properties:
                  backups:
                    description: Backups has the last good backup of each source of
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
                        id:
                          description: ID names it in `belay backups`.
                          type: string
                        member:
                          description: Member means that it is a part of the backup
                            of a namespace.
                          type: boolean
                        members:
                          description: Members are the sources that make up the backup
                            of a namespace.
                          items:
                            type: string
                          type: array
                        milliseconds:
                          description: Milliseconds is how long it took.
                          format: int64
                          type: integer
                        schedule:
                          type: string
                        sequence:
                          description: Sequence orders backups whatever the clock
                            said. It is above the start time, in microseconds, of
                            each earlier backup.
                          format: int64
                          type: integer
                        server:
                          description: Server is the host and port of the database
                            that it was taken from.
                          type: string
                        source:
                          description: Source is the name of its application in `belay
                            status`.
                          type: string
                        state:
                          description: State is good or copied. In a Schedule's status
                            it may also be suspect.
                          type: string
                        time:
                          description: Time is when it began.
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
                    description: HasCopies means that the whole listing says which
                      copied snapshots are intact.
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
                      holds the whole listing.
                    type: string
                required:
                - time
                - version
                type: object
              nextCheck:
                description: NextCheck is when the global check is due.
                format: date-time
                type: string
              nextPrune:
                description: NextPrune is when the global prune is due. It is left
                  out while no Schedule uses the repository, or that is damaged.
                format: date-time
                type: string
              observedGeneration:
                format: int64
                type: integer
              place:
                description: Place is a hash of where the repository was found. Objects
                  with the same id and place are one repository.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
