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
                description: |-
                  ClaimPolicy says whether Belay may delete PVCs and volumes. With Delete, they are deleted like any other object.
                  The default is Keep.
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
                description: |-
                  DeletionPolicy says what happens to the Module's objects when the Module is deleted. Orphan leaves them as they are.
                  The default is Delete.
                enum:
                - Delete
                - Orphan
                type: string
              dependsOn:
                description: DependsOn lists the Modules and Servers in the same namespace
                  that have to be Ready first.
                items:
                  description: Dependency names another Module or a Server, and the
                    values to import from it.
                  properties:
                    imports:
                      items:
                        description: Import copies an export of a dependency into
                          the Module's values.
                        properties:
                          export:
                            type: string
                          targetPath:
                            description: TargetPath is the path in the values, such
                              as database.host. A dot that is part of a key is written
                              \.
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
                      description: DriftException excludes some fields from drift
                        detection.
                      properties:
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name selects a single object of that kind.
                          type: string
                        paths:
                          description: Paths are JSON pointers such as /spec/replicas.
                            With no paths, the whole object is excluded.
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
                      description: JSONPath selects the value in kubectl's syntax,
                        such as .spec.clusterIP. A value from a Secret's data is decoded,
                        and never shown.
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
                description: HelmSource names a chart, and says how to install it.
                properties:
                  adopt:
                    description: Adopt takes over a release of the same name that
                      someone else installed.
                    type: boolean
                  chart:
                    type: string
                  configMapRef:
                    description: ConfigMapRef names a ConfigMap that holds the archive
                      that `helm package` writes.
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
                    description: CRDs says what to do with the chart's directory crds.
                      The default, Create, adds the CRDs that are missing.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                  hooks:
                    description: Hooks defaults to Run. With RunEarly, post-install
                      and post-upgrade hooks do not wait for readiness.
                    enum:
                    - Run
                    - RunEarly
                    - Skip
                    type: string
                  plainHTTP:
                    description: PlainHTTP connects to a registry without TLS.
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
                    description: SkipSchemaValidation ignores values.schema.json.
                      Use it for a chart whose schema refers to other files.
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
                description: ManifestSource lists plain manifests. The objects from
                  all of its sources are applied together.
                properties:
                  configMapRef:
                    description: ConfigMapRef names a ConfigMap that holds YAML or
                      JSON. If it names no key, all keys are read.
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
                    description: Policies take precedence over the objects' own annotation
                      belay.dev/policy. A later entry takes precedence over an earlier
                      one.
                    items:
                      description: PolicyRule gives some objects a policy.
                      properties:
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name selects a single object of that kind.
                          type: string
                        policy:
                          description: Policy says whether a Module creates, updates
                            and deletes an object.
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
                    description: SecretRef names a Secret with the credentials for
                      the URL. The Secret has the same keys as for a chart repository.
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
                description: Protection makes each upgrade wait for a backup that
                  is good and has been read back.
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
                      name:
                        description: Name can only be backup. The field exists so
                          that a Schedule's action can be copied here.
                        enum:
                        - backup
                        type: string
                      object:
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
                    required:
                    - blueprint
                    - repository
                    type: object
                  local:
                    description: Local describes the environment of phases that run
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
                        description: IgnoreImages runs a phase as a local process
                          even if the phase names an image.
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
                    description: Timeout is the time budget of the backup, and separately
                      that of the restore. The default is 1h.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                  writers:
                    description: |-
                      Writers are the workloads to stop for a restore. They need not belong to the Module.
                      The default is all of the Module's workloads, except a database server that the data is loaded into.
                    items:
                      description: ObjectSelector picks some of a Module's objects.
                      properties:
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name selects a single object of that kind.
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
                description: ReadinessChecks have to pass in addition to the default
                  check by kstatus.
                items:
                  description: ReadinessCheck is a condition in CEL, over self or
                    its metadata, spec, status and data.
                  properties:
                    apiVersion:
                      description: APIVersion lets the check read an object that the
                        Module does not apply. The check then needs a name too.
                      type: string
                    failed:
                      description: Failed is a CEL expression. If it is true, the
                        wait fails at once.
                      maxLength: 4096
                      type: string
                    kind:
                      minLength: 1
                      type: string
                    name:
                      description: Name selects a single object of that kind.
                      type: string
                    ready:
                      maxLength: 4096
                      minLength: 1
                      type: string
                    skipDefault:
                      description: SkipDefault makes this check replace the default
                        check by kstatus.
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
                description: ServiceAccountName names the ServiceAccount that Belay
                  uses for the Module in a cluster. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              suspend:
                description: Suspend stops Belay from starting installs, upgrades
                  and repairs. Belay still updates manifestState and moduleState.
                type: boolean
              timeout:
                description: |-
                  Timeout is the time budget for a whole install or upgrade.
                  It also limits how long a later fault may last before the Module is in Error. The default is 10m.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 1h30m or 7d
                  rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                    && self.matches('[1-9]')
              values:
                description: Values are passed to the chart, or fill ${values.PATH}
                  in manifests. They take precedence over valuesFrom.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: |-
                  ValuesFrom lists sources of values, which are merged in order.
                  Sources with a targetPath come last, and take precedence over values.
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
                      description: Optional allows the object or the key to be missing.
                      type: boolean
                    targetPath:
                      description: TargetPath is a path in the values. If it is set,
                        the key's content is put there as one string.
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
            description: ModuleStatus reports a Module's two states, and the progress
              of its work.
            properties:
              backups:
                description: Backups lists the backups that a rollback can restore,
                  oldest first. Retention keeps them.
                items:
                  description: RevisionBackup is a backup of the data as one revision
                    left it.
                  properties:
                    id:
                      description: ID is the backup's id, as `belay backups` shows
                        it.
                      type: string
                    protection:
                      description: |-
                        Protection is a copy of spec.protect from the time of the backup, so that a later edit cannot change where the data is restored to.
                        It is internal bookkeeping, not for programs.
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
                                  ObjectReference names an object or, with the kind Path, a file or directory.
                                  A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                                properties:
                                  apiVersion:
                                    description: APIVersion is GROUP/VERSION or, if
                                      group is set, the bare version.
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
                              description: Name can only be backup. The field exists
                                so that a Schedule's action can be copied here.
                              enum:
                              - backup
                              type: string
                            object:
                              description: |-
                                ObjectReference names an object or, with the kind Path, a file or directory.
                                A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                              properties:
                                apiVersion:
                                  description: APIVersion is GROUP/VERSION or, if
                                    group is set, the bare version.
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
                                  ObjectReference names an object or, with the kind Path, a file or directory.
                                  A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                                properties:
                                  apiVersion:
                                    description: APIVersion is GROUP/VERSION or, if
                                      group is set, the bare version.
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
                          description: Local describes the environment of phases that
                            run as local processes.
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
                              description: IgnoreImages runs a phase as a local process
                                even if the phase names an image.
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
                          description: Timeout is the time budget of the backup, and
                            separately that of the restore. The default is 1h.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above zero, such as 90s, 1h30m
                              or 7d
                            rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                              && self.matches('[1-9]')
                        writers:
                          description: |-
                            Writers are the workloads to stop for a restore. They need not belong to the Module.
                            The default is all of the Module's workloads, except a database server that the data is loaded into.
                          items:
                            description: ObjectSelector picks some of a Module's objects.
                            properties:
                              kind:
                                minLength: 1
                                type: string
                              name:
                                description: Name selects a single object of that
                                  kind.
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
                        each workload and PVC. It is internal bookkeeping, not for
                        programs.
                      items:
                        description: BackupShare identifies the backup that one action
                          has made, and holds what a restore of that backup needs.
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
                          dumpedWorkload:
                            description: DumpedWorkload is the workload whose database
                              a backup of volumes has dumped.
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
                          id:
                            type: string
                          object:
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
                      description: Time is when the backup began. A restore discards
                        what was written since.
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
              fault:
                description: Fault says what has been wrong with the objects since
                  they were last ready.
                properties:
                  final:
                    description: Final means that the fault cannot go away by itself.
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
                description: Inventory lists the objects that were last applied.
                items:
                  description: InventoryItem is one of a Module's objects.
                  properties:
                    apiVersion:
                      minLength: 1
                      type: string
                    fields:
                      description: |-
                        Fields is a digest of the list of fields that the Module owned after it applied the object.
                        It is internal bookkeeping, not for programs.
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
                      description: Policy says whether a Module creates, updates and
                        deletes an object.
                      enum:
                      - manage
                      - keep
                      - immutable
                      - ignore
                      type: string
                    transient:
                      description: Transient means that the object deletes itself
                        when it has finished. It is internal bookkeeping, not for
                        programs.
                      type: boolean
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              lastRule:
                description: LastRule names the controller's rule that last changed
                  something. It is internal bookkeeping, not for programs.
                type: string
              manifestState:
                description: ManifestState says whether the objects are applied and
                  running. Only Belay sets it. The condition Ready has its reason.
                enum:
                - Ready
                - Processing
                - Deleting
                - Error
                type: string
              moduleMessage:
                type: string
              moduleState:
                description: ModuleState is the state that the module's operator reports
                  in its resource. It affects no other state.
                type: string
              observedGeneration:
                format: int64
                type: integer
              operation:
                description: Operation is the running operation, or else the last
                  one.
                properties:
                  actionSet:
                    description: ActionSet names the ActionSet that does the work
                      of the stage.
                    type: string
                  actionSetUID:
                    description: ActionSetUID is set once the stage's ActionSet exists.
                      It is internal bookkeeping, not for programs.
                    type: string
                  awaitsDeletion:
                    description: AwaitsDeletion means that the step waits for that
                      object to be deleted.
                    type: boolean
                  backup:
                    description: Backup is the id of the backup that the upgrade has
                      waited for.
                    type: string
                  base:
                    description: Base is the last good revision, if the Module adopted
                      that revision. It is internal bookkeeping, not for programs.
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
                  heartbeatTime:
                    description: HeartbeatTime is when an operator last followed a
                      protected upgrade. It is written once a minute.
                    format: date-time
                    type: string
                  held:
                    description: |-
                      Held means that onFailure acts as Hold until an upgrade succeeds.
                      It is set if an operation has left a failed revision in use, or if no operator followed the upgrade for over 5 minutes.
                      It is internal bookkeeping, not for programs.
                    type: boolean
                  id:
                    description: ID is set on the revision and the hooks that the
                      operation creates. It is internal bookkeeping, not for programs.
                    type: string
                  imports:
                    description: Imports is a digest of the imported values. It is
                      internal bookkeeping, not for programs.
                    type: string
                  inputs:
                    description: Inputs is a digest of the ConfigMaps and Secrets
                      that the operation read. It is internal bookkeeping, not for
                      programs.
                    type: string
                  lastError:
                    description: LastError says what is wrong with the object or address
                      in blockedBy.
                    type: string
                  protection:
                    description: Protection is a digest of spec.protect. It is internal
                      bookkeeping, not for programs.
                    type: string
                  request:
                    description: |-
                      Request is a digest of the spec that the operation applies. It is emptied once the operation is out of date.
                      It is internal bookkeeping, not for programs.
                    type: string
                  retry:
                    description: Retry is the value of the annotation belay.dev/retry
                      that the operation answers. It is internal bookkeeping, not
                      for programs.
                    type: string
                  revision:
                    description: Revision is the last revision that this operation,
                      or an earlier one, has stored.
                    format: int32
                    type: integer
                  stage:
                    description: |-
                      Stage is the step that the operation is in, or failed in. It is cleared when the operation begins to apply its revision.
                      It is internal bookkeeping, not for programs.
                    type: string
                  startTime:
                    description: StartTime is the time of pickup.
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
                  stopped:
                    description: Stopped means that this operation, or an earlier
                      one, may have left writers stopped. It is internal bookkeeping,
                      not for programs.
                    type: boolean
                  uninstall:
                    description: Uninstall means that the operation is an uninstall.
                    type: boolean
                  unsettled:
                    description: Unsettled means that one of the operation's hooks
                      may still be running, and that its revision may still be marked
                      as pending.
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
                    description: Cause is the failure of the upgrade, if the upgrade
                      failed.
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
                  data:
                    description: Data is the backup to restore, if any.
                    properties:
                      id:
                        description: ID is the backup's id, as `belay backups` shows
                          it.
                        type: string
                      protection:
                        description: |-
                          Protection is a copy of spec.protect from the time of the backup, so that a later edit cannot change where the data is restored to.
                          It is internal bookkeeping, not for programs.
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
                                    ObjectReference names an object or, with the kind Path, a file or directory.
                                    A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                                  properties:
                                    apiVersion:
                                      description: APIVersion is GROUP/VERSION or,
                                        if group is set, the bare version.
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
                                description: Name can only be backup. The field exists
                                  so that a Schedule's action can be copied here.
                                enum:
                                - backup
                                type: string
                              object:
                                description: |-
                                  ObjectReference names an object or, with the kind Path, a file or directory.
                                  A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                                properties:
                                  apiVersion:
                                    description: APIVersion is GROUP/VERSION or, if
                                      group is set, the bare version.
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
                                    ObjectReference names an object or, with the kind Path, a file or directory.
                                    A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                                  properties:
                                    apiVersion:
                                      description: APIVersion is GROUP/VERSION or,
                                        if group is set, the bare version.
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
                            description: Local describes the environment of phases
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
                                description: IgnoreImages runs a phase as a local
                                  process even if the phase names an image.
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
                            description: Timeout is the time budget of the backup,
                              and separately that of the restore. The default is 1h.
                            maxLength: 40
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration above zero, such as 90s,
                                1h30m or 7d
                              rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                                && self.matches('[1-9]')
                          writers:
                            description: |-
                              Writers are the workloads to stop for a restore. They need not belong to the Module.
                              The default is all of the Module's workloads, except a database server that the data is loaded into.
                            items:
                              description: ObjectSelector picks some of a Module's
                                objects.
                              properties:
                                kind:
                                  minLength: 1
                                  type: string
                                name:
                                  description: Name selects a single object of that
                                    kind.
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
                          for each workload and PVC. It is internal bookkeeping, not
                          for programs.
                        items:
                          description: BackupShare identifies the backup that one
                            action has made, and holds what a restore of that backup
                            needs.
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
                            dumpedWorkload:
                              description: DumpedWorkload is the workload whose database
                                a backup of volumes has dumped.
                              properties:
                                apiVersion:
                                  description: APIVersion is GROUP/VERSION or, if
                                    group is set, the bare version.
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
                            id:
                              type: string
                            object:
                              description: |-
                                ObjectReference names an object or, with the kind Path, a file or directory.
                                A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                              properties:
                                apiVersion:
                                  description: APIVersion is GROUP/VERSION or, if
                                    group is set, the bare version.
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
                        description: Time is when the backup began. A restore discards
                          what was written since.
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
                    description: FailedState is the id of the backup of the data that
                      the restore replaces.
                    type: string
                  from:
                    description: From is the last revision before the rollback began.
                    format: int32
                    type: integer
                  readinessChecks:
                    description: ReadinessChecks are the checks of the revision that
                      the rollback returns to. It is internal bookkeeping, not for
                      programs.
                    items:
                      description: ReadinessCheck is a condition in CEL, over self
                        or its metadata, spec, status and data.
                      properties:
                        apiVersion:
                          description: APIVersion lets the check read an object that
                            the Module does not apply. The check then needs a name
                            too.
                          type: string
                        failed:
                          description: Failed is a CEL expression. If it is true,
                            the wait fails at once.
                          maxLength: 4096
                          type: string
                        kind:
                          minLength: 1
                          type: string
                        name:
                          description: Name selects a single object of that kind.
                          type: string
                        ready:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        skipDefault:
                          description: SkipDefault makes this check replace the default
                            check by kstatus.
                          type: boolean
                      required:
                      - kind
                      - ready
                      type: object
                    type: array
                  request:
                    description: |-
                      Request is the value of the annotation belay.dev/rollback, if that annotation asked for the rollback.
                      It is internal bookkeeping, not for programs.
                    type: string
                  series:
                    description: |-
                      Series identifies the first restore that changed data, so that a retry can take over the lock on its target.
                      It is internal bookkeeping, not for programs.
                    type: string
                  skipSave:
                    description: SkipSave means that the present data is not backed
                      up before the restore replaces it.
                    type: boolean
                  to:
                    description: To is the revision that the rollback returns to.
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
                description: Revision is the release's revision as of the last success.
                format: int32
                type: integer
              version:
                description: Version is the chart's version as of the last success.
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
