---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: blueprints.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Blueprint
    listKind: BlueprintList
    plural: blueprints
    shortNames:
    - bp
    singular: blueprint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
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
        description: Blueprint describes actions as lists of phases.
        properties:
          actions:
            additionalProperties:
              description: BlueprintAction is one thing that a Blueprint can do.
              properties:
                configMapNames:
                  description: ConfigMapNames is informational.
                  items:
                    type: string
                  type: array
                deferPhase:
                  description: DeferPhase runs after the phases, however they ended.
                  properties:
                    args:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: Args are the function's arguments. Their strings
                        are templates.
                      type: object
                    func:
                      description: Func names the function.
                      minLength: 1
                      type: string
                    if:
                      description: If is a template. The phase is skipped if the result
                        is false or empty.
                      type: string
                    name:
                      type: string
                    objects:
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
                      description: Objects are Secrets and ConfigMaps for templates
                        to read.
                      type: object
                    progress:
                      description: Tracker says how to measure the progress of a phase.
                      properties:
                        bytes:
                          description: 'BytesTracker counts bytes: from the log, from
                            a file, or else from kando''s streams.'
                          properties:
                            file:
                              description: File is a template for the path of a file
                                that grows.
                              type: string
                            match:
                              description: Match is a regular expression whose first
                                group is the count so far.
                              type: string
                            total:
                              description: |-
                                Total is the expected size, such as 4096 or 20GiB, and may be a template.
                                The default is the size of the last successful run.
                              x-kubernetes-int-or-string: true
                          type: object
                          x-kubernetes-validations:
                          - message: set only one of match and file
                            rule: '!(has(self.match) && has(self.file))'
                        duration:
                          description: Duration is how long the phase is expected
                            to take. It is a template.
                          type: string
                        milestones:
                          items:
                            description: Milestone is a log line that marks a percentage.
                            properties:
                              match:
                                description: Match is a regular expression.
                                minLength: 1
                                type: string
                              percent:
                                format: int32
                                maximum: 100
                                minimum: 1
                                type: integer
                            required:
                            - match
                            - percent
                            type: object
                          type: array
                        pattern:
                          description: Pattern is a regular expression with named
                            groups, or the preset kopia.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set only one of bytes, duration, milestones and pattern
                        rule: (has(self.bytes)?1:0)+(has(self.duration)?1:0)+(has(self.milestones)?1:0)+(has(self.pattern)?1:0)
                          <= 1
                    retries:
                      description: Retries is how often the phase is tried again after
                        a failure, within the budget.
                      format: int32
                      maximum: 1000
                      minimum: 0
                      type: integer
                    weight:
                      description: Weight is the phase's share of progress. The default
                        comes from the function.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                  required:
                  - func
                  type: object
                inputArtifactNames:
                  description: InputArtifactNames are the artifacts that the action
                    takes as input. The action is refused if one that it reads is
                    missing.
                  items:
                    type: string
                  type: array
                kind:
                  description: Kind is informational.
                  type: string
                name:
                  description: Name is informational; the key in actions selects the
                    action.
                  type: string
                optionNames:
                  description: OptionNames, if given, are the only options that the
                    action accepts.
                  items:
                    type: string
                  type: array
                outputArtifacts:
                  additionalProperties:
                    description: Artifact is what one action hands to a later one.
                    properties:
                      keyValue:
                        additionalProperties:
                          type: string
                        type: object
                      kopiaSnapshot:
                        type: string
                    type: object
                  description: OutputArtifacts are rendered once every phase has succeeded.
                  type: object
                phases:
                  description: Phases run in order, until one fails.
                  items:
                    description: BlueprintPhase is one call of a function.
                    properties:
                      args:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: Args are the function's arguments. Their strings
                          are templates.
                        type: object
                      func:
                        description: Func names the function.
                        minLength: 1
                        type: string
                      if:
                        description: If is a template. The phase is skipped if the
                          result is false or empty.
                        type: string
                      name:
                        type: string
                      objects:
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
                        description: Objects are Secrets and ConfigMaps for templates
                          to read.
                        type: object
                      progress:
                        description: Tracker says how to measure the progress of a
                          phase.
                        properties:
                          bytes:
                            description: 'BytesTracker counts bytes: from the log,
                              from a file, or else from kando''s streams.'
                            properties:
                              file:
                                description: File is a template for the path of a
                                  file that grows.
                                type: string
                              match:
                                description: Match is a regular expression whose first
                                  group is the count so far.
                                type: string
                              total:
                                description: |-
                                  Total is the expected size, such as 4096 or 20GiB, and may be a template.
                                  The default is the size of the last successful run.
                                x-kubernetes-int-or-string: true
                            type: object
                            x-kubernetes-validations:
                            - message: set only one of match and file
                              rule: '!(has(self.match) && has(self.file))'
                          duration:
                            description: Duration is how long the phase is expected
                              to take. It is a template.
                            type: string
                          milestones:
                            items:
                              description: Milestone is a log line that marks a percentage.
                              properties:
                                match:
                                  description: Match is a regular expression.
                                  minLength: 1
                                  type: string
                                percent:
                                  format: int32
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                              required:
                              - match
                              - percent
                              type: object
                            type: array
                          pattern:
                            description: Pattern is a regular expression with named
                              groups, or the preset kopia.
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set only one of bytes, duration, milestones and
                            pattern
                          rule: (has(self.bytes)?1:0)+(has(self.duration)?1:0)+(has(self.milestones)?1:0)+(has(self.pattern)?1:0)
                            <= 1
                      retries:
                        description: Retries is how often the phase is tried again
                          after a failure, within the budget.
                        format: int32
                        maximum: 1000
                        minimum: 0
                        type: integer
                      weight:
                        description: Weight is the phase's share of progress. The
                          default comes from the function.
                        format: int32
                        maximum: 1000000
                        minimum: 0
                        type: integer
                    required:
                    - func
                    type: object
                  maxItems: 128
                  minItems: 1
                  type: array
                secretNames:
                  description: SecretNames is informational.
                  items:
                    type: string
                  type: array
              required:
              - phases
              type: object
            maxProperties: 64
            minProperties: 1
            type: object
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
          status:
            default:
              observedGeneration: -1
            description: CommonStatus is the part of status that every kind has.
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
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - actions
        type: object
    served: true
    storage: true
    subresources:
      status: {}
