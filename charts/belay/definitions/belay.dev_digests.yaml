---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: digests.belay.dev
spec:
  group: belay.dev
  names:
    kind: Digest
    listKind: DigestList
    plural: digests
    singular: digest
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Digest summarizes the ActionSets of a namespace, so that `belay status` need not read thousands of them.
          The operator maintains the Digest, and creates it again if it is deleted. Its content is internal bookkeeping, not for programs.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          data:
            format: byte
            type: string
          format:
            description: Format is the version of the format of data.
            format: int32
            type: integer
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
          time:
            description: Time is when the Digest was written.
            format: date-time
            type: string
        required:
        - data
        - format
        - time
        type: object
    served: true
    storage: true
