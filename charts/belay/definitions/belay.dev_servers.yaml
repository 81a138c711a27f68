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
            description: ServerSpec says what server to create, and how to manage
              it.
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
                  or an existing volume.
                properties:
                  id:
                    description: ID is the id of an existing bootable volume. Belay
                      never deletes that volume.
                    maxLength: 255
                    minLength: 1
                    type: string
                  keep:
                    description: Keep keeps a new volume when the server is deleted.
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
                    description: Name picks an entry of clouds.yaml, if the file has
                      several.
                    type: string
                  secretName:
                    description: SecretName names a Secret with OS_ variables as its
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
                  the server and keeps the floating IP. Orphan keeps both.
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
                description: FloatingIP says whether a server gets a floating IP,
                  and which one.
                properties:
                  address:
                    description: Address is one of the project's floating IPs, or
                      its id. It is attached and detached, and never released.
                    maxLength: 255
                    minLength: 1
                    type: string
                  mode:
                    description: Mode is Automatic by default, which gives a floating
                      IP to a server that has only private IPv4 addresses.
                    enum:
                    - Automatic
                    - Always
                    - Never
                    - Reuse
                    type: string
                  network:
                    description: |-
                      Network is the external network to allocate from.
                      The default is the only external network, or the one that the server's network is routed to.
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
                description: PollInterval makes Belay poll this server individually
                  at this interval, in addition to the lists for its project.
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
                description: ServiceAccountName names the ServiceAccount that reads
                  and writes the Server's Secrets. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              suspend:
                description: Suspend stops Belay from starting any operation but a
                  deletion. An operation that has begun goes on.
                type: boolean
              timeout:
                description: Timeout is the time budget for all of provisioning. The
                  default is 1h.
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
                description: UserDataFrom takes the user data from a Secret.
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
            description: ServerStatus reports what the cloud has said about a server,
              and what Belay has requested.
            properties:
              attempt:
                description: Attempt is the number of the attempt that created the
                  latest server. It is internal bookkeeping, not for programs.
                format: int32
                type: integer
              attempts:
                description: Attempts counts the requests that may have created a
                  server. It is internal bookkeeping, not for programs.
                format: int32
                type: integer
              borrowedIP:
                description: |-
                  BorrowedIP is the id of the user's own floating IP. It is recorded before that address is attached.
                  It is internal bookkeeping, not for programs.
                type: string
              cloudFault:
                description: CloudFault is Nova's reason for the status ERROR.
                type: string
              cloudStatus:
                description: CloudStatus is the server's status in Nova, such as BUILD
                  or ACTIVE.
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
                description: |-
                  DoubtUntil is set before a request to create a server is sent. Until this time, that request's server may still appear.
                  It is internal bookkeeping, not for programs.
                format: date-time
                type: string
              exports:
                items:
                  description: ExportedValue is the value of one export.
                  properties:
                    name:
                      type: string
                    value:
                      description: Value is left out if it comes from a Secret. A
                        Module that imports such a value reads the Secret itself.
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
                description: ID is the server's id in the cloud.
                type: string
              installation:
                description: |-
                  Installation is the installation's UUID in the ownership marks of the server and its floating IP.
                  It is internal bookkeeping, not for programs.
                type: string
              lastRule:
                description: LastRule names the controller's rule that last changed
                  something. It is internal bookkeeping, not for programs.
                type: string
              observedGeneration:
                format: int64
                type: integer
              operation:
                description: Operation is the running operation, or else the last
                  one.
                properties:
                  credentials:
                    description: Credentials is the version of the Secret with the
                      credentials. It is internal bookkeeping, not for programs.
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
                    description: Error is the operation's failure. It is already set
                      while the operation is still removing a server that failed to
                      build.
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
                  request:
                    description: Request is a digest of the spec that the operation
                      applies. It is internal bookkeeping, not for programs.
                    type: string
                  retry:
                    description: Retry is the value of the annotation belay.dev/retry
                      that the operation answers. It is internal bookkeeping, not
                      for programs.
                    type: string
                  startTime:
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
                  steps:
                    description: Steps lists the steps that have begun.
                    items:
                      description: OperationStep reports the time that one step of
                        an operation took.
                      properties:
                        done:
                          description: Done counts the step's objects that are done.
                          format: int32
                          type: integer
                        duration:
                          description: Duration is set once the step has ended.
                          type: string
                        name:
                          type: string
                        startTime:
                          format: date-time
                          type: string
                        total:
                          description: Total counts all of the step's objects.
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
                description: |-
                  Owner is the UID in the ownership marks. That is this Server's UID or, after an adoption, the earlier Server's.
                  It is internal bookkeeping, not for programs.
                type: string
              portID:
                type: string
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
              project:
                description: Project is the id and the region of the server's project.
                type: string
              remotes:
                description: |-
                  Remotes says when each of the cloud's answers arrived.
                  If only those times have changed, the status of a settled Server is written once in five minutes.
                items:
                  description: RemoteStatus says when one of the cloud's answers arrived,
                    and how the last request for that answer failed.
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
                description: Retired counts the first attempts, which were for a server
                  that is now gone. It is internal bookkeeping, not for programs.
                format: int32
                type: integer
              secretName:
                description: SecretName names the Secret with adminPassword and, once
                  the cloud provides them, encryptedPassword and consoleURL.
                type: string
              state:
                description: ServerState is the overall state of a Server.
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
                  description: AttachedVolume is a volume that is attached to the
                    server.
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
