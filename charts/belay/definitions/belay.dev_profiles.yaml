---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: profiles.belay.dev
spec:
  group: belay.dev
  names:
    categories:
    - belay
    kind: Profile
    listKind: ProfileList
    plural: profiles
    singular: profile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .location.type
      name: Type
      type: string
    - jsonPath: .location.bucket
      name: Bucket
      type: string
    - jsonPath: .location.prefix
      name: Prefix
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Profile is a location in an object store and the credentials
          for it, in Kanister's format.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          credential:
            description: Credential may be left out only where ambient cloud identity
              is turned on.
            properties:
              keyPair:
                description: 'KeyPair names two keys of a Secret: S3''s id and secret,
                  GCS''s project and service key, or Azure''s account and key.'
                properties:
                  idField:
                    minLength: 1
                    type: string
                  secret:
                    description: |-
                      ObjectReference names an object or, with the kind Path, a file or directory.
                      A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
                    properties:
                      apiVersion:
                        description: APIVersion is GROUP/VERSION or, if group is set,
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
                  secretField:
                    minLength: 1
                    type: string
                required:
                - idField
                - secret
                - secretField
                type: object
              secret:
                description: Secret names a Secret of the type secrets.kanister.io/aws,
                  /azure or /gcp.
                properties:
                  apiVersion:
                    description: APIVersion is GROUP/VERSION or, if group is set,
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
              type:
                description: Type is keyPair or secret.
                type: string
            type: object
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          location:
            description: Location is a bucket, or a prefix in a bucket.
            properties:
              bucket:
                type: string
              endpoint:
                type: string
              prefix:
                type: string
              region:
                type: string
              type:
                description: Type is s3Compliant, gcs or azure.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: Belay has no Kopia; use a Profile of the type s3Compliant,
                    gcs or azure, or a Repository with kando backup-stream
                  rule: self != 'kopia'
                - message: must be s3Compliant, gcs or azure
                  rule: self in ['s3Compliant', 'gcs', 'azure', 'kopia']
            required:
            - type
            type: object
          metadata:
            type: object
          skipSSLVerify:
            description: SkipSSLVerify accepts any certificate from the store.
            type: boolean
        required:
        - location
        type: object
    served: true
    storage: true
    subresources: {}
