---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: backuppolicies.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: BackupPolicy
    listKind: BackupPolicyList
    plural: backuppolicies
    singular: backuppolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.store.url
      name: URL
      type: string
    - jsonPath: .status.namespaces
      name: Namespaces
      type: integer
    - jsonPath: .status.protected
      name: Protected
      type: integer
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
        description: BackupPolicy protects every namespace that matches, without giving
          any of them the keys of the store.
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
            description: BackupPolicySpec says which namespaces are protected, where
              and when.
            properties:
              adopt:
                description: Adopt lists the namespaces that get the backups of an
                  earlier namespace of the same name.
                items:
                  description: NamespaceConsent names one namespace, and not a later
                    one of the same name.
                  properties:
                    namespace:
                      type: string
                    uid:
                      description: UID is the namespace's metadata.uid.
                      type: string
                  required:
                  - namespace
                  - uid
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                x-kubernetes-list-type: map
              copies:
                description: Copies name Repositories of Belay's own namespace. Each
                  namespace is copied to URL/NAMESPACE, with that Repository's password,
                  keys and lock.
                items:
                  description: Copy is a second repository that gets each good backup
                    of a Schedule.
                  properties:
                    maxWait:
                      description: MaxWait is for how long the Schedule's own retention
                        keeps a backup that has not been copied. The default is 7d.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, such as 90s, 1h30m
                          or 7d
                        rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                          && self.matches('[1-9]')
                    repository:
                      description: Repository names a Repository of this namespace.
                      maxLength: 63
                      minLength: 1
                      type: string
                    retention:
                      description: Retention says which backups stay in the copy.
                        The default is the Schedule's own.
                      properties:
                        adopt:
                          description: Adopt puts snapshots that another program wrote,
                            such as K8up, under these rules too.
                          properties:
                            host:
                              description: Host is the host name of the snapshots.
                                K8up uses the namespace as the host name.
                              minLength: 1
                              type: string
                            paths:
                              description: Paths selects only the snapshots of these
                                paths, such as /data/PVC. By default, all paths are
                                selected.
                              items:
                                type: string
                              type: array
                            tags:
                              description: Tags selects only the snapshots that have
                                any of these tags. By default, tags do not matter.
                              items:
                                type: string
                              type: array
                          required:
                          - host
                          type: object
                        keepDaily:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepHourly:
                          description: |-
                            KeepHourly keeps the newest backup in each hour, for this number of hours that have a backup.
                            The rules for longer periods work in the same way.
                          format: int32
                          minimum: -1
                          type: integer
                        keepLast:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepMonthly:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepWeekly:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                        keepWithin:
                          description: KeepWithin keeps all backups that were made
                            within this duration of the newest.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - message: m means minutes here and months to restic; write
                              months as days, such as 180d, and minutes like 0h30m
                            rule: '!self.matches(''^[0-9.]+m$'')'
                          - message: must be a duration above zero, such as 90s, 1h30m
                              or 7d
                            rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                              && self.matches('[1-9]')
                        keepYearly:
                          description: Count is how many backups a rule keeps. -1
                            means no limit.
                          format: int32
                          minimum: -1
                          type: integer
                      type: object
                  required:
                  - repository
                  type: object
                maxItems: 4
                type: array
                x-kubernetes-list-map-keys:
                - repository
                x-kubernetes-list-type: map
              drill:
                description: Drill restores a Schedule's newest backup into scratch
                  space, and verifies it.
                properties:
                  options:
                    additionalProperties:
                      type: string
                    description: Options are passed to the action verify. They override
                      the backup's options.
                    type: object
                  podOverride:
                    description: PodOverride replaces the podOverride of the Schedule's
                      action.
                    x-kubernetes-preserve-unknown-fields: true
                  query:
                    description: Query is a query that the restored database has to
                      answer.
                    type: string
                  schedule:
                    description: Schedule has the syntax and the time zone of spec.schedule.
                      A random form stays within spec.window.
                    maxLength: 400
                    type: string
                  timeout:
                    description: Timeout is the budget of each attempt. The default
                      is 24h.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                required:
                - schedule
                type: object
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
              namespaceSelector:
                description: NamespaceSelector chooses namespaces by their labels.
                  An empty one chooses all. Belay's own namespace is never chosen.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              options:
                additionalProperties:
                  type: string
                description: Options are passed to the backup of each namespace.
                type: object
              retention:
                description: Retention is applied in Belay's own namespace. Without
                  it, all backups stay.
                properties:
                  adopt:
                    description: Adopt puts snapshots that another program wrote,
                      such as K8up, under these rules too.
                    properties:
                      host:
                        description: Host is the host name of the snapshots. K8up
                          uses the namespace as the host name.
                        minLength: 1
                        type: string
                      paths:
                        description: Paths selects only the snapshots of these paths,
                          such as /data/PVC. By default, all paths are selected.
                        items:
                          type: string
                        type: array
                      tags:
                        description: Tags selects only the snapshots that have any
                          of these tags. By default, tags do not matter.
                        items:
                          type: string
                        type: array
                    required:
                    - host
                    type: object
                  keepDaily:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepHourly:
                    description: |-
                      KeepHourly keeps the newest backup in each hour, for this number of hours that have a backup.
                      The rules for longer periods work in the same way.
                    format: int32
                    minimum: -1
                    type: integer
                  keepLast:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepMonthly:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepWeekly:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  keepWithin:
                    description: KeepWithin keeps all backups that were made within
                      this duration of the newest.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: m means minutes here and months to restic; write months
                        as days, such as 180d, and minutes like 0h30m
                      rule: '!self.matches(''^[0-9.]+m$'')'
                    - message: must be a duration above zero, such as 90s, 1h30m or
                        7d
                      rule: self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$')
                        && self.matches('[1-9]')
                  keepYearly:
                    description: Count is how many backups a rule keeps. -1 means
                      no limit.
                    format: int32
                    minimum: -1
                    type: integer
                type: object
              schedule:
                default: '@daily-random'
                description: Schedule has the syntax of a Schedule's. With a random
                  form, each namespace has a time of its own.
                maxLength: 400
                type: string
              store:
                description: PolicyStore is a bucket, or a prefix in one, that has
                  a repository for each namespace.
                properties:
                  options:
                    additionalProperties:
                      type: string
                    description: Options are restic's extended options, such as s3.region.
                    type: object
                  secretRef:
                    description: SecretRef names a Secret in Belay's own namespace,
                      with password, the backend's variables and, optionally, ca.crt.
                    properties:
                      name:
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: URL is the location in restic's syntax. The repository
                      of a namespace is at URL/NAMESPACE.
                    maxLength: 1900
                    type: string
                    x-kubernetes-validations:
                    - message: 'must begin with s3:, gs: or azure:'
                      rule: self.matches('^(s3|gs|azure):.')
                    - message: must not hold keys; put them into the Secret
                      rule: '!self.matches(''^s3:[a-z+]+://[^/]*@'')'
                    - message: cannot be changed; create another BackupPolicy
                      rule: self == oldSelf
                required:
                - secretRef
                - url
                type: object
              suspend:
                description: Suspend stops all backups, and their retention.
                type: boolean
              timeZone:
                description: TimeZone is a name such as Europe/Zurich. The default
                  is UTC.
                type: string
              window:
                description: Window limits a random form to some hours of the day,
                  such as 22:00-05:00.
                type: string
            required:
            - namespaceSelector
            - store
            type: object
            x-kubernetes-validations:
            - message: retention.adopt is for a Schedule
              rule: '!has(self.retention) || !has(self.retention.adopt)'
            - message: 'lock needs a store that begins with s3:'
              rule: '!has(self.lock) || self.store.url.startsWith(''s3:'')'
          status:
            default:
              observedGeneration: -1
            description: BackupPolicyStatus reports how many namespaces are protected.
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
              namespaces:
                description: Namespaces counts the namespaces that match.
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              protected:
                description: Protected counts those whose Repository and Schedule
                  work, and whose first backup has succeeded.
                format: int32
                type: integer
              unprotected:
                description: Unprotected lists the first 20 namespaces that have a
                  problem. It leaves out those that are still being set up.
                items:
                  description: UnprotectedNamespace says what keeps a namespace from
                    being backed up.
                  properties:
                    message:
                      type: string
                    namespace:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - namespace
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name has at most 40 characters, and no dot
          rule: self.metadata.name.matches('^[a-z0-9-]{1,40}$')
    served: true
    storage: true
    subresources:
      status: {}
