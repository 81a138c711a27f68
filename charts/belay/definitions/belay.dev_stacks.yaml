---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stacks.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Stack enables modules by name, and manages a Module for each.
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
            description: StackSpec lists the modules.
            properties:
              channel:
                description: Channel is the channel of the modules that name neither
                  a channel nor a version. The default is regular.
                type: string
              modules:
                items:
                  description: StackModule enables one module.
                  properties:
                    allowDowngrade:
                      description: AllowDowngrade lets the module move to a lower
                        version than the installed one.
                      type: boolean
                    channel:
                      type: string
                    deletionPolicy:
                      enum:
                      - Delete
                      - Orphan
                      type: string
                    name:
                      description: ModuleName names a module, and the Module that
                        a Stack creates for it.
                      maxLength: 53
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    protect:
                      description: Protect is as in a Module, and takes precedence
                        over the template's. The same holds for suspend, timeout and
                        deletionPolicy.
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
                    suspend:
                      type: boolean
                    timeout:
                      description: Duration is a length of time such as 90s, 1h30m
                        or 7d.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, such as 90s, 1h30m
                          or 7d
                        rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                          && self.matches('[1-9]')
                    values:
                      description: Values are merged over the template's values.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFrom:
                      description: ValuesFrom is appended to the template's valuesFrom.
                      items:
                        description: ValuesSource takes values from a ConfigMap or
                          a Secret.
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
                            description: Optional allows the object or the key to
                              be missing.
                            type: boolean
                          targetPath:
                            description: TargetPath is a path in the values. If it
                              is set, the key's content is put there as one string.
                            type: string
                          valuesKey:
                            description: ValuesKey defaults to values.yaml.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      maxItems: 32
                      type: array
                    version:
                      description: Version pins the module to one version.
                      maxLength: 100
                      type: string
                      x-kubernetes-validations:
                      - message: must be a semantic version, such as 2.1.0
                        rule: self.matches('^v?(0|[1-9][0-9]{0,17})([.](0|[1-9][0-9]{0,17})){2}(-[0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$')
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give channel or version, not both
                    rule: '!(has(self.channel) && has(self.version))'
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              serviceAccountName:
                description: ServiceAccountName names the ServiceAccount of the Stack's
                  Modules, whatever their templates say. The default is belay.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: StackStatus summarizes the manifest states of a Stack's Modules.
            properties:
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
              lastRule:
                description: LastRule names the controller's rule that last changed
                  something. It is internal bookkeeping, not for programs.
                type: string
              modules:
                items:
                  description: StackModuleStatus is the status of one module of a
                    Stack.
                  properties:
                    channel:
                      type: string
                    message:
                      type: string
                    name:
                      type: string
                    resource:
                      description: Resource names the resource in which the module's
                        operator reports its state.
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          description: ResourceName is the metadata of a ResourceReference.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - apiVersion
                      - kind
                      - metadata
                      type: object
                    state:
                      description: State is the Module's manifestState.
                      enum:
                      - Ready
                      - Processing
                      - Deleting
                      - Error
                      type: string
                    version:
                      description: Version is the version that the Stack has given
                        the Module.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                type: integer
              state:
                description: |-
                  State is the first of Error, Deleting, Processing and Ready that any Module has as its manifestState.
                  A moduleState does not affect it.
                enum:
                - Ready
                - Processing
                - Deleting
                - Error
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name of a Stack becomes a label, so it has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
