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
        description: 'ModuleTemplate publishes one version of a module: to the Stacks
          of its namespace or, from the operator''s, to all.'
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
                description: Channels are those that offer it. A channel stands at
                  the highest version that it offers.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              module:
                description: Module is the spec of the Modules that are made from
                  it. A chart's version defaults to the template's.
                properties:
                  claimPolicy:
                    description: ClaimPolicy Delete lets claims and volumes be deleted
                      like any other object. The default is Keep.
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
                    description: DeletionPolicy Orphan leaves everything as it is
                      when the Module is deleted. The default is Delete.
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
                                description: TargetPath is such as database.host.
                                  A dot that is part of a key is written \.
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
                        description: Adopt takes over a release of that name that
                          someone else installed.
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
                        description: CRDs says what to do with the chart's folder
                          crds. The default, Create, adds those that are missing.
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
                        description: SkipSchemaValidation passes over values.schema.json,
                          for a chart whose schema refers to other files.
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
                    description: ManifestSource is plain objects. Those of all its
                      sources are applied together.
                    properties:
                      configMapRef:
                        description: 'ConfigMapRef holds YAML or JSON: under its key
                          or, with none, under all.'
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
                        description: Policies win over the objects' own annotation
                          belay.dev/policy, and a later one over an earlier.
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
                              description: Policy says how far a Module looks after
                                an object.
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
                        description: SecretRef is for the URL, and has the keys of
                          a chart repository's.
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
                    description: Protection has each upgrade wait for a backup that
                      is good and reads back.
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
                        description: Local describes the surroundings of phases that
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
                  readinessChecks:
                    description: ReadinessChecks have to hold as well as kstatus.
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
                  resource:
                    description: Resource is the custom resource in which the module's
                      operator reports its state. It is created once, and never changed.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: ServiceAccountName is the account as which all is
                      done in a cluster. The default is belay.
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
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                  values:
                    description: Values go to the chart, or fill ${values.PATH} in
                      manifests. They win over valuesFrom.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFrom:
                    description: ValuesFrom are merged in order. Those with a targetPath
                      come last, and win over values.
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
                          description: Optional passes over an object or a key that
                            is missing.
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
                - message: give one of helm and manifests
                  rule: has(self.helm) != has(self.manifests)
              moduleName:
                description: ModuleName names a module, and the Module that a Stack
                  makes of it.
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
