---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: servers.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Server
    listKind: ServerList
    plural: servers
    shortNames:
    - srv
    singular: server
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.progress.percentCompleted
      name: Progress
      type: string
    - jsonPath: .status.fixedIPs[0]
      name: Fixed IP
      type: string
    - jsonPath: .status.floatingIP
      name: Floating IP
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .status.id
      name: ID
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Server is one OpenStack server, with at most one floating IP.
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
            description: ServerSpec says what to make, and what becomes of it.
            properties:
              adopt:
                description: Adopt takes over the server that this installation made
                  for an earlier Server of this name.
                type: boolean
              availabilityZone:
                description: CloudName is the name or the id of something in a cloud.
                maxLength: 255
                minLength: 1
                type: string
              bootVolume:
                description: BootVolume is a new volume that is filled from the image,
                  or one that exists.
                properties:
                  id:
                    description: ID is that of a bootable volume, which is never deleted.
                    maxLength: 255
                    minLength: 1
                    type: string
                  keep:
                    description: Keep lets a new volume outlast the server.
                    type: boolean
                  sizeGiB:
                    format: int32
                    minimum: 1
                    type: integer
                  type:
                    description: CloudName is the name or the id of something in a
                      cloud.
                    maxLength: 255
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give either sizeGiB for a new volume, or the id of one
                    that exists
                  rule: has(self.id) != has(self.sizeGiB)
                - message: type is for a new volume; leave it out
                  rule: '!has(self.id) || !has(self.type)'
              cloud:
                description: Cloud says where the credentials are.
                properties:
                  name:
                    description: Name picks an entry of clouds.yaml, if that has several.
                    type: string
                  secretName:
                    description: SecretName is a Secret with OS_ variables as its
                      keys, or with the key clouds.yaml.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - secretName
                type: object
              deleteTimeout:
                description: DeleteTimeout is the budget for deleting. The default
                  is 10m.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              deletionPolicy:
                description: DeletionPolicy is Delete by default. KeepAddress deletes
                  only the server, and Orphan nothing.
                enum:
                - Delete
                - KeepAddress
                - Orphan
                type: string
              flavor:
                description: CloudName is the name or the id of something in a cloud.
                maxLength: 255
                minLength: 1
                type: string
              floatingIP:
                description: FloatingIP says whether a server gets one.
                properties:
                  address:
                    description: Address is one of the project's floating IPs, or
                      its id. It is attached and detached, and never released.
                    maxLength: 255
                    minLength: 1
                    type: string
                  mode:
                    description: Mode is Automatic by default, which gives one to
                      a server that has only private IPv4 addresses.
                    enum:
                    - Automatic
                    - Always
                    - Never
                    - Reuse
                    type: string
                  network:
                    description: Network is the external one to allocate from. The
                      default is the only one, or that of the network's router.
                    maxLength: 255
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: the mode Reuse and an address go together; give both, or
                    neither
                  rule: has(self.address) == (self.?mode.orValue("") == 'Reuse')
              image:
                description: CloudName is the name or the id of something in a cloud.
                maxLength: 255
                minLength: 1
                type: string
              keyPair:
                description: CloudName is the name or the id of something in a cloud.
                maxLength: 255
                minLength: 1
                type: string
              network:
                description: Network may be left out if the project has only one that
                  is not external.
                maxLength: 255
                minLength: 1
                type: string
              pollInterval:
                description: PollInterval has this server looked at by itself, more
                  often than the rest of its project.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              recreate:
                description: Recreate makes a new server if this one is deleted in
                  the cloud.
                type: boolean
              securityGroups:
                items:
                  description: CloudName is the name or the id of something in a cloud.
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 50
                type: array
              serviceAccountName:
                description: ServiceAccountName is the account that reads and writes
                  its Secrets. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              suspend:
                description: Suspend begins no operation but a deletion. One that
                  has begun goes on.
                type: boolean
              timeout:
                description: Timeout is the one budget for provisioning. The default
                  is 1h.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              userData:
                description: UserData is for cloud-init, as plain text. Whoever may
                  view the Server can read it.
                maxLength: 49000
                type: string
              userDataFrom:
                description: UserDataFrom takes it from a Secret.
                properties:
                  key:
                    description: Key is userData by default.
                    maxLength: 253
                    type: string
                  secretName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - secretName
                type: object
            required:
            - cloud
            - flavor
            type: object
            x-kubernetes-validations:
            - message: give either image, or a volume to boot from as bootVolume.id
              rule: has(self.image) != self.?bootVolume.id.hasValue()
            - message: give userData or userDataFrom, not both
              rule: '!has(self.userData) || !has(self.userDataFrom)'
          status:
            default:
              observedGeneration: -1
            description: ServerStatus is what the cloud has said, and what has been
              asked of it.
            properties:
              attempt:
                description: Attempt is the one that made the latest server.
                format: int32
                type: integer
              attempts:
                description: Attempts counts the requests that may have made a server.
                  The first Retired of them were for one that is gone.
                format: int32
                type: integer
              borrowedIP:
                description: BorrowedIP is the id of the user's floating IP, from
                  before it is attached.
                type: string
              cloudFault:
                type: string
              cloudStatus:
                description: CloudStatus is Nova's, such as BUILD or ACTIVE, and CloudFault
                  its reason for ERROR.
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
              doubtUntil:
                description: DoubtUntil is set before such a request is sent. Until
                  then, its server may still show for the first time.
                format: date-time
                type: string
              exports:
                items:
                  description: ExportedValue is what an export has read.
                  properties:
                    name:
                      type: string
                    value:
                      description: Value is left out if it is from a Secret. Whoever
                        imports that reads the Secret.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              fixedIPs:
                items:
                  type: string
                type: array
              floatingIP:
                type: string
              goneTime:
                description: GoneTime is when the server was found deleted.
                format: date-time
                type: string
              id:
                description: ID is the server's in the cloud.
                type: string
              installation:
                description: Installation and Owner are the marks on its server and
                  its floating IP. Owner is this object's UID, or that of the one
                  it has adopted from.
                type: string
              lastRule:
                description: LastRule names the rule that last changed something.
                type: string
              observedGeneration:
                format: int64
                type: integer
              operation:
                description: Operation is the work that is under way, or else the
                  last.
                properties:
                  credentials:
                    type: string
                  deadline:
                    format: date-time
                    type: string
                  delete:
                    type: boolean
                  endTime:
                    format: date-time
                    type: string
                  error:
                    description: Error is set while it still runs if a server that
                      failed to build is being removed.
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
                  request:
                    description: Request is a digest of the spec that it is for, Retry
                      the annotation belay.dev/retry, and Credentials the version
                      of the Secret.
                    type: string
                  retry:
                    type: string
                  startTime:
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
                  steps:
                    description: Steps are those that have begun.
                    items:
                      description: OperationStep is the share of the budget that one
                        step took.
                      properties:
                        done:
                          description: Done and Total count its objects.
                          format: int32
                          type: integer
                        duration:
                          description: Duration is set once it has ended.
                          type: string
                        name:
                          type: string
                        startTime:
                          format: date-time
                          type: string
                        total:
                          format: int32
                          type: integer
                      required:
                      - name
                      - startTime
                      type: object
                    type: array
                required:
                - deadline
                - request
                - startTime
                - state
                type: object
              owner:
                type: string
              portID:
                type: string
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
              project:
                description: Project is the id and the region of the project that
                  it is in.
                type: string
              remotes:
                description: Remotes says how old each answer of the cloud is. For
                  a settled Server, a time alone is written once in five minutes.
                items:
                  description: RemoteStatus is the age of an answer, and the failure
                    of the last request for it.
                  properties:
                    error:
                      type: string
                    errorAt:
                      format: date-time
                      type: string
                    name:
                      type: string
                    receivedAt:
                      format: date-time
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              retired:
                format: int32
                type: integer
              secretName:
                description: SecretName is the Secret with adminPassword and, once
                  the cloud gives them, encryptedPassword and consoleURL.
                type: string
              state:
                description: ServerState sums a Server up.
                enum:
                - Provisioning
                - Ready
                - Stopped
                - Gone
                - Error
                - Deleting
                type: string
              volumes:
                items:
                  description: AttachedVolume is one of a server's.
                  properties:
                    device:
                      type: string
                    id:
                      type: string
                  required:
                  - id
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name of a Server becomes a host name, so it has at most 63
            characters
          rule: size(self.metadata.name) <= 63
        - message: image cannot change, as Belay never rebuilds a server; create another
            Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.image) == has(oldSelf.spec.image) && (!has(self.spec.image)
            || self.spec.image == oldSelf.spec.image)'
        - message: flavor cannot change, as Belay never rebuilds a server; create
            another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || self.spec.flavor == oldSelf.spec.flavor'
        - message: network cannot change, as Belay never rebuilds a server; create
            another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.network) == has(oldSelf.spec.network) && (!has(self.spec.network)
            || self.spec.network == oldSelf.spec.network)'
        - message: keyPair cannot change, as Belay never rebuilds a server; create
            another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.keyPair) == has(oldSelf.spec.keyPair) && (!has(self.spec.keyPair)
            || self.spec.keyPair == oldSelf.spec.keyPair)'
        - message: securityGroups cannot change, as Belay never rebuilds a server;
            create another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.securityGroups) == has(oldSelf.spec.securityGroups) &&
            (!has(self.spec.securityGroups) || self.spec.securityGroups == oldSelf.spec.securityGroups)'
        - message: availabilityZone cannot change, as Belay never rebuilds a server;
            create another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.availabilityZone) == has(oldSelf.spec.availabilityZone)
            && (!has(self.spec.availabilityZone) || self.spec.availabilityZone ==
            oldSelf.spec.availabilityZone)'
        - message: userData cannot change, as Belay never rebuilds a server; create
            another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.userData) == has(oldSelf.spec.userData) && (!has(self.spec.userData)
            || self.spec.userData == oldSelf.spec.userData)'
        - message: userDataFrom cannot change, as Belay never rebuilds a server; create
            another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.userDataFrom) == has(oldSelf.spec.userDataFrom) && (!has(self.spec.userDataFrom)
            || self.spec.userDataFrom == oldSelf.spec.userDataFrom)'
        - message: bootVolume cannot change, as Belay never rebuilds a server; create
            another Server
          rule: '!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue()
            || has(self.spec.bootVolume) == has(oldSelf.spec.bootVolume) && (!has(self.spec.bootVolume)
            || self.spec.bootVolume == oldSelf.spec.bootVolume)'
    served: true
    storage: true
    subresources:
      status: {}
