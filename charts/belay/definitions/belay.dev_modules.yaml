---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: modules.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Module
    listKind: ModuleList
    plural: modules
    shortNames:
    - mod
    singular: module
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.manifestState
      name: Manifest State
      type: string
    - jsonPath: .status.moduleState
      name: Module State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .status.moduleMessage
      name: Module Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Module is an application, installed from a Helm chart or from
          manifests.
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
            description: ModuleSpec says what to install.
            properties:
              claimPolicy:
                description: ClaimPolicy Delete lets claims and volumes be deleted
                  like any other object. The default is Keep.
                enum:
                - Keep
                - Delete
                type: string
              deleteTimeout:
                description: DeleteTimeout is the budget for uninstalling. The default
                  is 10m.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              deletionPolicy:
                description: DeletionPolicy Orphan leaves everything as it is when
                  the Module is deleted. The default is Delete.
                enum:
                - Delete
                - Orphan
                type: string
              dependsOn:
                description: DependsOn are Modules and Servers of the same namespace
                  that have to be Ready first.
                items:
                  description: Dependency is another Module or a Server, and what
                    to take from it.
                  properties:
                    imports:
                      items:
                        description: Import puts an export into the values.
                        properties:
                          export:
                            type: string
                          targetPath:
                            description: TargetPath is such as database.host. A dot
                              that is part of a key is written \.
                            minLength: 1
                            type: string
                        required:
                        - export
                        - targetPath
                        type: object
                      type: array
                    kind:
                      description: Kind is Module by default.
                      enum:
                      - Module
                      - Server
                      type: string
                    name:
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              driftDetection:
                description: DriftDetection says what to do when a field that the
                  Module sets has been changed.
                properties:
                  ignore:
                    items:
                      description: DriftException leaves some fields to others.
                      properties:
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name narrows it to one of that kind.
                          type: string
                        paths:
                          description: Paths are JSON pointers such as /spec/replicas.
                            With none, the whole object is meant.
                          items:
                            pattern: ^/.
                            type: string
                          type: array
                      required:
                      - kind
                      type: object
                    type: array
                  mode:
                    description: Mode defaults to Warn.
                    enum:
                    - "Off"
                    - Warn
                    - Repair
                    type: string
                type: object
              exports:
                items:
                  description: Export reads a value from a live object.
                  properties:
                    jsonPath:
                      description: JSONPath is as for kubectl, such as .spec.clusterIP.
                        A value from a Secret's data is decoded, and never shown.
                      minLength: 1
                      type: string
                    name:
                      minLength: 1
                      type: string
                    object:
                      description: ObjectKey names an object of any kind.
                      properties:
                        apiVersion:
                          minLength: 1
                          type: string
                        kind:
                          minLength: 1
                          type: string
                        name:
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace defaults to the Module's.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                  required:
                  - jsonPath
                  - name
                  - object
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              helm:
                description: HelmSource is a chart, and how to release it.
                properties:
                  adopt:
                    description: Adopt takes over a release of that name that someone
                      else installed.
                    type: boolean
                  chart:
                    type: string
                  configMapRef:
                    description: ConfigMapRef holds the archive that `helm package`
                      writes.
                    properties:
                      key:
                        type: string
                      name:
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  crds:
                    description: CRDs says what to do with the chart's folder crds.
                      The default, Create, adds those that are missing.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                  hooks:
                    description: Hooks defaults to Run. With RunEarly, those after
                      an install or upgrade do not wait for readiness.
                    enum:
                    - Run
                    - RunEarly
                    - Skip
                    type: string
                  plainHTTP:
                    description: PlainHTTP reaches a registry without TLS.
                    type: boolean
                  releaseName:
                    description: ReleaseName defaults to the Module's name.
                    maxLength: 53
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  repository:
                    description: Repository is an http://, https:// or oci:// address.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must begin with http://, https:// or oci://, and hold
                        no password; put that into the Secret of secretRef
                      rule: self.matches('^(https?|oci)://[^/@]+(/|$)')
                  secretRef:
                    description: SecretRef names a Secret with username and password,
                      token, or .dockerconfigjson; and optionally ca.crt, tls.crt
                      and tls.key.
                    properties:
                      name:
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  skipSchemaValidation:
                    description: SkipSchemaValidation passes over values.schema.json,
                      for a chart whose schema refers to other files.
                    type: boolean
                  version:
                    description: Version is one version, a range such as ^2.1 or,
                      in a registry, a digest. The default is the newest.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give one of repository and configMapRef
                  rule: has(self.repository) != has(self.configMapRef)
                - message: name the chart of that repository
                  rule: '!has(self.repository) || has(self.chart) || self.repository.startsWith(''oci:'')'
              manifests:
                description: ManifestSource is plain objects. Those of all its sources
                  are applied together.
                properties:
                  configMapRef:
                    description: 'ConfigMapRef holds YAML or JSON: under its key or,
                      with none, under all.'
                    properties:
                      key:
                        type: string
                      name:
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  inline:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  policies:
                    description: Policies win over the objects' own annotation belay.dev/policy,
                      and a later one over an earlier.
                    items:
                      description: PolicyRule gives some objects a policy.
                      properties:
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name narrows it to one of that kind.
                          type: string
                        policy:
                          description: Policy says how far a Module looks after an
                            object.
                          enum:
                          - manage
                          - keep
                          - immutable
                          - ignore
                          type: string
                      required:
                      - kind
                      - policy
                      type: object
                    type: array
                  secretRef:
                    description: SecretRef is for the URL, and has the keys of a chart
                      repository's.
                    properties:
                      name:
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  sha256:
                    description: SHA256 is the checksum that the file at the URL has
                      to have.
                    pattern: ^[0-9a-fA-F]{64}$
                    type: string
                  url:
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must begin with http:// or https://, and hold no password;
                        put that into the Secret of secretRef
                      rule: self.matches('^https?://[^/@]+(/|$)')
                type: object
                x-kubernetes-validations:
                - message: give inline, configMapRef or url
                  rule: has(self.inline) || has(self.configMapRef) || has(self.url)
              pickupTimeout:
                description: PickupTimeout limits the wait for dependencies and a
                  worker. By default there is no limit.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              protect:
                description: Protection has each upgrade wait for a backup that is
                  good and reads back.
                properties:
                  action:
                    description: ProtectedData says how to call a Blueprint's actions
                      backup and restore. The fields are those of an Action.
                    properties:
                      blueprint:
                        minLength: 1
                        type: string
                      configMaps:
                        additionalProperties:
                          description: |-
                            ObjectReference names an object, or with the kind Path a file or folder.
                            A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                          properties:
                            apiVersion:
                              description: APIVersion is GROUP/VERSION or, beside
                                group, the bare version.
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
                      name:
                        description: Name can only be backup, so that a Schedule's
                          action can be copied here.
                        enum:
                        - backup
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
                      options:
                        additionalProperties:
                          type: string
                        type: object
                      podAnnotations:
                        additionalProperties:
                          type: string
                        type: object
                      podLabels:
                        additionalProperties:
                          type: string
                        type: object
                      podOverride:
                        x-kubernetes-preserve-unknown-fields: true
                      repository:
                        minLength: 1
                        type: string
                      secrets:
                        additionalProperties:
                          description: |-
                            ObjectReference names an object, or with the kind Path a file or folder.
                            A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                          properties:
                            apiVersion:
                              description: APIVersion is GROUP/VERSION or, beside
                                group, the bare version.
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
                    - repository
                    type: object
                  local:
                    description: Local describes the surroundings of phases that run
                      as local processes.
                    properties:
                      env:
                        additionalProperties:
                          type: string
                        description: Env holds PATH and other variables that are not
                          secret.
                        type: object
                      envSecret:
                        description: EnvSecret names a Secret whose keys become variables.
                        type: string
                      ignoreImages:
                        description: IgnoreImages runs a phase that names an image
                          as a local process all the same.
                        type: boolean
                      workingDir:
                        type: string
                    type: object
                  onFailure:
                    description: OnFailure defaults to Hold.
                    enum:
                    - Hold
                    - Rollback
                    - Restore
                    type: string
                  timeout:
                    description: Timeout is the budget of the backup, and that of
                      bringing the data back. The default is 1h.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                  writers:
                    description: |-
                      Writers are the workloads to stop for a restore. They need not be the Module's own. The default is all of
                      its own, apart from a server that the data is loaded through.
                    items:
                      description: ObjectSelector picks some of a Module's objects.
                      properties:
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name narrows it to one of that kind.
                          type: string
                      required:
                      - kind
                      type: object
                    maxItems: 64
                    type: array
                required:
                - action
                type: object
              readinessChecks:
                description: ReadinessChecks have to hold as well as kstatus.
                items:
                  description: ReadinessCheck is a condition in CEL, over self or
                    its metadata, spec, status and data.
                  properties:
                    apiVersion:
                      description: APIVersion, with a name, lets it check an object
                        that the Module does not apply.
                      type: string
                    failed:
                      description: Failed ends the wait at once.
                      maxLength: 4096
                      type: string
                    kind:
                      minLength: 1
                      type: string
                    name:
                      description: Name narrows it to one of that kind.
                      type: string
                    ready:
                      maxLength: 4096
                      minLength: 1
                      type: string
                    skipDefault:
                      description: SkipDefault has it take the place of kstatus.
                      type: boolean
                  required:
                  - kind
                  - ready
                  type: object
                type: array
              resource:
                description: Resource is the custom resource in which the module's
                  operator reports its state. It is created once, and never changed.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceAccountName:
                description: ServiceAccountName is the account as which all is done
                  in a cluster. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              suspend:
                description: Suspend begins no more installs, upgrades or repairs.
                  Both states stay live.
                type: boolean
              timeout:
                description: Timeout is the one budget for an install or upgrade,
                  and how long a fault may last afterwards. The default is 10m.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              values:
                description: Values go to the chart, or fill ${values.PATH} in manifests.
                  They win over valuesFrom.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: ValuesFrom are merged in order. Those with a targetPath
                  come last, and win over values.
                items:
                  description: ValuesSource takes values from a ConfigMap or a Secret.
                  properties:
                    kind:
                      enum:
                      - ConfigMap
                      - Secret
                      type: string
                    name:
                      minLength: 1
                      type: string
                    optional:
                      description: Optional passes over an object or a key that is
                        missing.
                      type: boolean
                    targetPath:
                      description: TargetPath takes the key's content as one string,
                        and puts it there.
                      type: string
                    valuesKey:
                      description: ValuesKey defaults to values.yaml.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 64
                type: array
            type: object
            x-kubernetes-validations:
            - message: a Module cannot change between helm and manifests; delete it,
                with deletionPolicy Orphan to keep its objects, and create another
              rule: has(self.helm) == has(oldSelf.helm)
            - message: helm.releaseName cannot change; create another Module
              rule: '!has(self.helm) || !has(oldSelf.helm) || has(self.helm.releaseName)
                == has(oldSelf.helm.releaseName) && (!has(self.helm.releaseName) ||
                self.helm.releaseName == oldSelf.helm.releaseName)'
            - message: give one of helm and manifests
              rule: has(self.helm) != has(self.manifests)
          status:
            default:
              observedGeneration: -1
            description: ModuleStatus has the two states, and how far the work has
              come.
            properties:
              backups:
                description: Backups are the ways back, oldest first. Retention spares
                  them.
                items:
                  description: RevisionBackup is the data as one revision left it.
                  properties:
                    id:
                      description: ID names it in `belay backups`.
                      type: string
                    protection:
                      description: Protection is the spec's as it was then, since
                        an edit must not change where the data goes back to.
                      properties:
                        action:
                          description: ProtectedData says how to call a Blueprint's
                            actions backup and restore. The fields are those of an
                            Action.
                          properties:
                            blueprint:
                              minLength: 1
                              type: string
                            configMaps:
                              additionalProperties:
                                description: |-
                                  ObjectReference names an object, or with the kind Path a file or folder.
                                  A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                                properties:
                                  apiVersion:
                                    description: APIVersion is GROUP/VERSION or, beside
                                      group, the bare version.
                                    type: string
                                  group:
                                    type: string
                                  kind:
                                    type: string
                                  name:
                                    minLength: 1
                                    type: string
                                  namespace:
                                    description: Namespace defaults to that of the
                                      ActionSet.
                                    type: string
                                  resource:
                                    type: string
                                required:
                                - name
                                type: object
                              type: object
                            name:
                              description: Name can only be backup, so that a Schedule's
                                action can be copied here.
                              enum:
                              - backup
                              type: string
                            object:
                              description: |-
                                ObjectReference names an object, or with the kind Path a file or folder.
                                A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                              properties:
                                apiVersion:
                                  description: APIVersion is GROUP/VERSION or, beside
                                    group, the bare version.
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
                              type: object
                            podLabels:
                              additionalProperties:
                                type: string
                              type: object
                            podOverride:
                              x-kubernetes-preserve-unknown-fields: true
                            repository:
                              minLength: 1
                              type: string
                            secrets:
                              additionalProperties:
                                description: |-
                                  ObjectReference names an object, or with the kind Path a file or folder.
                                  A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                                properties:
                                  apiVersion:
                                    description: APIVersion is GROUP/VERSION or, beside
                                      group, the bare version.
                                    type: string
                                  group:
                                    type: string
                                  kind:
                                    type: string
                                  name:
                                    minLength: 1
                                    type: string
                                  namespace:
                                    description: Namespace defaults to that of the
                                      ActionSet.
                                    type: string
                                  resource:
                                    type: string
                                required:
                                - name
                                type: object
                              type: object
                          required:
                          - blueprint
                          - repository
                          type: object
                        local:
                          description: Local describes the surroundings of phases
                            that run as local processes.
                          properties:
                            env:
                              additionalProperties:
                                type: string
                              description: Env holds PATH and other variables that
                                are not secret.
                              type: object
                            envSecret:
                              description: EnvSecret names a Secret whose keys become
                                variables.
                              type: string
                            ignoreImages:
                              description: IgnoreImages runs a phase that names an
                                image as a local process all the same.
                              type: boolean
                            workingDir:
                              type: string
                          type: object
                        onFailure:
                          description: OnFailure defaults to Hold.
                          enum:
                          - Hold
                          - Rollback
                          - Restore
                          type: string
                        timeout:
                          description: Timeout is the budget of the backup, and that
                            of bringing the data back. The default is 1h.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above zero, such as 90s, 1h30m
                              or 7d
                            rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                              && self.matches('[1-9]')
                        writers:
                          description: |-
                            Writers are the workloads to stop for a restore. They need not be the Module's own. The default is all of
                            its own, apart from a server that the data is loaded through.
                          items:
                            description: ObjectSelector picks some of a Module's objects.
                            properties:
                              kind:
                                minLength: 1
                                type: string
                              name:
                                description: Name narrows it to one of that kind.
                                type: string
                            required:
                            - kind
                            type: object
                          maxItems: 64
                          type: array
                      required:
                      - action
                      type: object
                    purpose:
                      description: Purpose says why a backup was taken.
                      enum:
                      - manual
                      - scheduled
                      - pre-upgrade
                      - failed-state
                      type: string
                    revision:
                      format: int32
                      type: integer
                    shares:
                      description: Shares has one entry or, for a namespace, one for
                        each workload and claim.
                      items:
                        description: BackupShare is what one action has stored, and
                          what a restore of that needs.
                        properties:
                          artifacts:
                            additionalProperties:
                              description: Artifact is what one action hands to a
                                later one.
                              properties:
                                keyValue:
                                  additionalProperties:
                                    type: string
                                  type: object
                                kopiaSnapshot:
                                  type: string
                              type: object
                            type: object
                          blueprint:
                            type: string
                          id:
                            type: string
                          object:
                            description: |-
                              ObjectReference names an object, or with the kind Path a file or folder.
                              A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                            properties:
                              apiVersion:
                                description: APIVersion is GROUP/VERSION or, beside
                                  group, the bare version.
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
                        required:
                        - blueprint
                        - id
                        type: object
                      type: array
                    time:
                      description: Time is when it began. A restore discards what
                        was written since.
                      format: date-time
                      type: string
                  required:
                  - id
                  - protection
                  - purpose
                  - revision
                  - shares
                  - time
                  type: object
                maxItems: 16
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
              fault:
                description: Fault is what has been wrong with the objects since they
                  were last ready.
                properties:
                  final:
                    description: Final means that it cannot mend itself.
                    type: boolean
                  message:
                    type: string
                  reason:
                    type: string
                  since:
                    format: date-time
                    type: string
                required:
                - message
                - reason
                - since
                type: object
              inventory:
                description: Inventory is the objects that were last applied.
                items:
                  description: InventoryItem is one of a Module's objects.
                  properties:
                    apiVersion:
                      minLength: 1
                      type: string
                    fields:
                      description: Fields is a digest of the list of fields that the
                        Module owned after it applied the object.
                      type: string
                    kind:
                      minLength: 1
                      type: string
                    name:
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace defaults to the Module's.
                      type: string
                    policy:
                      description: Policy says how far a Module looks after an object.
                      enum:
                      - manage
                      - keep
                      - immutable
                      - ignore
                      type: string
                    transient:
                      description: Transient objects delete themselves when they have
                        finished.
                      type: boolean
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              lastRule:
                description: LastRule names the rule that last changed something.
                type: string
              manifestState:
                description: ManifestState is Belay's alone. The condition Ready has
                  its reason.
                enum:
                - Ready
                - Processing
                - Deleting
                - Error
                type: string
              moduleMessage:
                type: string
              moduleState:
                description: ModuleState is what the module's operator reports in
                  its resource. It has no part in any other state.
                type: string
              observedGeneration:
                format: int64
                type: integer
              operation:
                description: Operation is the work that is under way, or else the
                  last.
                properties:
                  actionSet:
                    description: ActionSet does the work of the stage. ActionSetUID
                      is set once that exists.
                    type: string
                  actionSetUID:
                    type: string
                  backup:
                    type: string
                  base:
                    description: Base is the last good revision, if that is one which
                      the Module has taken over.
                    format: int32
                    type: integer
                  blockedBy:
                    description: BlockedBy is the object or address that the last
                      step is waiting for, or failed on.
                    type: string
                  deadline:
                    format: date-time
                    type: string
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
                  heartbeatTime:
                    description: HeartbeatTime is when an operator last followed a
                      protected upgrade. It is written once a minute.
                    format: date-time
                    type: string
                  held:
                    description: |-
                      Held means that it, or an earlier one, has left a failed revision in use, or that no operator followed it for over
                      5 minutes. Until a revision is good, every policy acts as Hold.
                    type: boolean
                  id:
                    description: ID marks the revision and the hooks that it makes.
                    type: string
                  imports:
                    type: string
                  inputs:
                    description: Inputs is a digest of the ConfigMaps and Secrets
                      that it read.
                    type: string
                  lastError:
                    description: LastError is what is wrong with that.
                    type: string
                  protection:
                    description: Protection is a digest of spec.protect, and Backup
                      the id of the one that the upgrade has waited for.
                    type: string
                  request:
                    description: |-
                      Request and Imports are digests of the spec and the imports that it is for, and Retry is the annotation belay.dev/retry.
                      Request is emptied once the operation is out of date.
                    type: string
                  retry:
                    type: string
                  revision:
                    description: Revision is the last that it, or an earlier one,
                      has stored.
                    format: int32
                    type: integer
                  stage:
                    description: Stage is set until it comes to applying its revision,
                      or to the stage that failed.
                    type: string
                  startTime:
                    description: StartTime is the pickup.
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
                  stopped:
                    description: Stopped means that it, or an earlier one, may have
                      left writers stopped.
                    type: boolean
                  uninstall:
                    description: Uninstall sets it apart from an install or upgrade.
                    type: boolean
                  unsettled:
                    description: Unsettled means that a hook of it may still run,
                      and its revision be marked as pending.
                    type: boolean
                required:
                - id
                - request
                - state
                type: object
              queuedTime:
                description: QueuedTime is set while work waits for pickup.
                format: date-time
                type: string
              recovery:
                description: Recovery is set from the start of a rollback until the
                  next upgrade.
                properties:
                  cause:
                    description: Cause is the failure of the upgrade, if that failed.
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
                  data:
                    description: Data is the backup to restore, if any.
                    properties:
                      id:
                        description: ID names it in `belay backups`.
                        type: string
                      protection:
                        description: Protection is the spec's as it was then, since
                          an edit must not change where the data goes back to.
                        properties:
                          action:
                            description: ProtectedData says how to call a Blueprint's
                              actions backup and restore. The fields are those of
                              an Action.
                            properties:
                              blueprint:
                                minLength: 1
                                type: string
                              configMaps:
                                additionalProperties:
                                  description: |-
                                    ObjectReference names an object, or with the kind Path a file or folder.
                                    A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                                  properties:
                                    apiVersion:
                                      description: APIVersion is GROUP/VERSION or,
                                        beside group, the bare version.
                                      type: string
                                    group:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      minLength: 1
                                      type: string
                                    namespace:
                                      description: Namespace defaults to that of the
                                        ActionSet.
                                      type: string
                                    resource:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: object
                              name:
                                description: Name can only be backup, so that a Schedule's
                                  action can be copied here.
                                enum:
                                - backup
                                type: string
                              object:
                                description: |-
                                  ObjectReference names an object, or with the kind Path a file or folder.
                                  A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                                properties:
                                  apiVersion:
                                    description: APIVersion is GROUP/VERSION or, beside
                                      group, the bare version.
                                    type: string
                                  group:
                                    type: string
                                  kind:
                                    type: string
                                  name:
                                    minLength: 1
                                    type: string
                                  namespace:
                                    description: Namespace defaults to that of the
                                      ActionSet.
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
                                type: object
                              podLabels:
                                additionalProperties:
                                  type: string
                                type: object
                              podOverride:
                                x-kubernetes-preserve-unknown-fields: true
                              repository:
                                minLength: 1
                                type: string
                              secrets:
                                additionalProperties:
                                  description: |-
                                    ObjectReference names an object, or with the kind Path a file or folder.
                                    A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                                  properties:
                                    apiVersion:
                                      description: APIVersion is GROUP/VERSION or,
                                        beside group, the bare version.
                                      type: string
                                    group:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      minLength: 1
                                      type: string
                                    namespace:
                                      description: Namespace defaults to that of the
                                        ActionSet.
                                      type: string
                                    resource:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: object
                            required:
                            - blueprint
                            - repository
                            type: object
                          local:
                            description: Local describes the surroundings of phases
                              that run as local processes.
                            properties:
                              env:
                                additionalProperties:
                                  type: string
                                description: Env holds PATH and other variables that
                                  are not secret.
                                type: object
                              envSecret:
                                description: EnvSecret names a Secret whose keys become
                                  variables.
                                type: string
                              ignoreImages:
                                description: IgnoreImages runs a phase that names
                                  an image as a local process all the same.
                                type: boolean
                              workingDir:
                                type: string
                            type: object
                          onFailure:
                            description: OnFailure defaults to Hold.
                            enum:
                            - Hold
                            - Rollback
                            - Restore
                            type: string
                          timeout:
                            description: Timeout is the budget of the backup, and
                              that of bringing the data back. The default is 1h.
                            maxLength: 40
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration above zero, such as 90s,
                                1h30m or 7d
                              rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                                && self.matches('[1-9]')
                          writers:
                            description: |-
                              Writers are the workloads to stop for a restore. They need not be the Module's own. The default is all of
                              its own, apart from a server that the data is loaded through.
                            items:
                              description: ObjectSelector picks some of a Module's
                                objects.
                              properties:
                                kind:
                                  minLength: 1
                                  type: string
                                name:
                                  description: Name narrows it to one of that kind.
                                  type: string
                              required:
                              - kind
                              type: object
                            maxItems: 64
                            type: array
                        required:
                        - action
                        type: object
                      purpose:
                        description: Purpose says why a backup was taken.
                        enum:
                        - manual
                        - scheduled
                        - pre-upgrade
                        - failed-state
                        type: string
                      revision:
                        format: int32
                        type: integer
                      shares:
                        description: Shares has one entry or, for a namespace, one
                          for each workload and claim.
                        items:
                          description: BackupShare is what one action has stored,
                            and what a restore of that needs.
                          properties:
                            artifacts:
                              additionalProperties:
                                description: Artifact is what one action hands to
                                  a later one.
                                properties:
                                  keyValue:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kopiaSnapshot:
                                    type: string
                                type: object
                              type: object
                            blueprint:
                              type: string
                            id:
                              type: string
                            object:
                              description: |-
                                ObjectReference names an object, or with the kind Path a file or folder.
                                A kind other than a workload, a claim or a namespace needs its apiVersion or group.
                              properties:
                                apiVersion:
                                  description: APIVersion is GROUP/VERSION or, beside
                                    group, the bare version.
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
                          required:
                          - blueprint
                          - id
                          type: object
                        type: array
                      time:
                        description: Time is when it began. A restore discards what
                          was written since.
                        format: date-time
                        type: string
                    required:
                    - id
                    - protection
                    - purpose
                    - revision
                    - shares
                    - time
                    type: object
                  failedState:
                    description: FailedState is the id of that backup.
                    type: string
                  from:
                    description: From is the last revision before it began, and To
                      the one that it returns to.
                    format: int32
                    type: integer
                  readinessChecks:
                    description: ReadinessChecks are those of the revision that it
                      returns to.
                    items:
                      description: ReadinessCheck is a condition in CEL, over self
                        or its metadata, spec, status and data.
                      properties:
                        apiVersion:
                          description: APIVersion, with a name, lets it check an object
                            that the Module does not apply.
                          type: string
                        failed:
                          description: Failed ends the wait at once.
                          maxLength: 4096
                          type: string
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name narrows it to one of that kind.
                          type: string
                        ready:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        skipDefault:
                          description: SkipDefault has it take the place of kstatus.
                          type: boolean
                      required:
                      - kind
                      - ready
                      type: object
                    type: array
                  request:
                    description: Request is the annotation belay.dev/rollback, if
                      that asked for it.
                    type: string
                  series:
                    description: Series is that of the first restore that has changed
                      data, whose target a retry may take over.
                    type: string
                  skipSave:
                    description: SkipSave restores without a backup of what that replaces.
                    type: boolean
                  to:
                    format: int32
                    type: integer
                required:
                - from
                - to
                type: object
              resource:
                description: Resource is set once spec.resource has been created.
                properties:
                  apiVersion:
                    minLength: 1
                    type: string
                  kind:
                    minLength: 1
                    type: string
                  name:
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace defaults to the Module's.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              revision:
                format: int32
                type: integer
              version:
                description: Version is the chart's, and Revision the release's, as
                  of the last success.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name of a Module becomes that of a release, so it has at most
            53 characters
          rule: size(self.metadata.name) <= 53
    served: true
    storage: true
    subresources:
      status: {}
