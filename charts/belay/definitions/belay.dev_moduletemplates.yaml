---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: moduletemplates.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: ModuleTemplate
    listKind: ModuleTemplateList
    plural: moduletemplates
    shortNames:
    - mt
    singular: moduletemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.moduleName
      name: Module
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.channels
      name: Channels
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ModuleTemplate publishes one version of a module to the Stacks in its namespace.
          A template in the operator's namespace is published to all Stacks.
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
            description: ModuleTemplateSpec is one version of a module.
            properties:
              channels:
                description: Channels lists the channels that offer this version.
                  A channel points at the highest version that it offers.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              module:
                description: Module is the spec of the Modules that are created from
                  the template. A chart's version defaults to the template's version.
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
                    description: DeleteTimeout is the budget for uninstalling. The
                      default is 10m.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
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
                    description: DependsOn lists the Modules and Servers in the same
                      namespace that have to be Ready first.
                    items:
                      description: Dependency names another Module or a Server, and
                        the values to import from it.
                      properties:
                        imports:
                          items:
                            description: Import copies an export of a dependency into
                              the Module's values.
                            properties:
                              export:
                                type: string
                              targetPath:
                                description: TargetPath is the path in the values,
                                  such as database.host. A dot that is part of a key
                                  is written \.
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
                    description: DriftDetection says what to do when a field that
                      the Module sets has been changed.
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
                            such as .spec.clusterIP. A value from a Secret's data
                            is decoded, and never shown.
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
                    description: HelmSource names a chart, and says how to install
                      it.
                    properties:
                      adopt:
                        description: Adopt takes over a release of the same name that
                          someone else installed.
                        type: boolean
                      chart:
                        type: string
                      configMapRef:
                        description: ConfigMapRef names a ConfigMap that holds the
                          archive that `helm package` writes.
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
                        description: CRDs says what to do with the chart's directory
                          crds. The default, Create, adds the CRDs that are missing.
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
                        description: Repository is an http://, https:// or oci://
                          address.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must begin with http://, https:// or oci://, and
                            hold no password; put that into the Secret of secretRef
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
                        description: Version is one version, a range such as ^2.1
                          or, in a registry, a digest. The default is the newest.
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give one of repository and configMapRef
                      rule: has(self.repository) != has(self.configMapRef)
                    - message: name the chart of that repository
                      rule: '!has(self.repository) || has(self.chart) || self.repository.startsWith(''oci:'')'
                  manifests:
                    description: ManifestSource lists plain manifests. The objects
                      from all of its sources are applied together.
                    properties:
                      configMapRef:
                        description: ConfigMapRef names a ConfigMap that holds YAML
                          or JSON. If it names no key, all keys are read.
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
                        description: Policies take precedence over the objects' own
                          annotation belay.dev/policy. A later entry takes precedence
                          over an earlier one.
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
                        description: SecretRef names a Secret with the credentials
                          for the URL. The Secret has the same keys as for a chart
                          repository.
                        properties:
                          name:
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      sha256:
                        description: SHA256 is the checksum that the file at the URL
                          has to have.
                        pattern: ^[0-9a-fA-F]{64}$
                        type: string
                      url:
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must begin with http:// or https://, and hold no
                            password; put that into the Secret of secretRef
                          rule: self.matches('^https?://[^/@]+(/|$)')
                    type: object
                    x-kubernetes-validations:
                    - message: give inline, configMapRef or url
                      rule: has(self.inline) || has(self.configMapRef) || has(self.url)
                  pickupTimeout:
                    description: PickupTimeout limits the wait for dependencies and
                      a worker. By default there is no limit.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                  protect:
                    description: Protection makes each upgrade wait for a backup that
                      is good and has been read back.
                    properties:
                      action:
                        description: ProtectedData says how to call a Blueprint's
                          actions backup and restore. The fields are those of an Action.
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
                                  description: Namespace defaults to that of the ActionSet.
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
                            description: Env holds PATH and other variables that are
                              not secret.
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
                  resource:
                    description: Resource is the custom resource in which the module's
                      operator reports its state. It is created once, and never changed.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: ServiceAccountName names the ServiceAccount that
                      Belay uses for the Module in a cluster. The default is belay.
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
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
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
                      description: ValuesSource takes values from a ConfigMap or a
                        Secret.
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
                          description: Optional allows the object or the key to be
                            missing.
                          type: boolean
                        targetPath:
                          description: TargetPath is a path in the values. If it is
                            set, the key's content is put there as one string.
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
                - message: give one of helm and manifests
                  rule: has(self.helm) != has(self.manifests)
              moduleName:
                description: ModuleName names a module, and the Module that a Stack
                  creates for it.
                maxLength: 53
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              version:
                description: Version is a semantic version.
                maxLength: 100
                type: string
                x-kubernetes-validations:
                - message: must be a semantic version, such as 2.1.0
                  rule: self.matches('^v?(0|[1-9][0-9]{0,17})([.](0|[1-9][0-9]{0,17})){2}(-[0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$')
            required:
            - module
            - moduleName
            - version
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
