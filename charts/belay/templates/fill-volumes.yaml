{{- /* With swapVolumes the operator has a wider right already, which the policy would break. */}}
{{- if and .Values.fillVolumes (not .Values.swapVolumes) (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") }}
# Confines the right below: the operator may only give the volume of a temporary PVC to the PVC that it was filled for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: belay-fill-volumes
  labels: {{- include "belay.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], resources: [persistentvolumes], operations: [UPDATE]}
  matchConditions:
  - name: operator
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:belay-operator'
  variables:
  - {name: before, expression: dyn(oldObject)}
  - {name: after, expression: dyn(object)}
  validations:
  - expression: >-
      variables.before.spec.all(field, field in variables.after.spec) &&
      variables.after.spec.all(field, field in variables.before.spec &&
        (field == 'claimRef' || variables.after.spec[field] == variables.before.spec[field]))
    reason: Forbidden
    message: Belay may change nothing in the spec of a PersistentVolume but its claimRef
  - expression: >-
      ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field, field in variables.before.metadata ?
        field in variables.after.metadata && variables.after.metadata[field] == variables.before.metadata[field] :
        !(field in variables.after.metadata))
    reason: Forbidden
    message: Belay may not change the metadata of a PersistentVolume
  - expression: >-
      !has(object.spec.claimRef) || object.spec.claimRef == oldObject.spec.claimRef ||
      object.spec.claimRef.namespace == oldObject.spec.claimRef.namespace &&
      oldObject.spec.claimRef.name == 'belay-fill-' + object.spec.claimRef.uid
    reason: Forbidden
    message: Belay may move a PersistentVolume only from its temporary PVC to the PVC of the same namespace that it was filled for
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: belay-fill-volumes
  labels: {{- include "belay.labels" . | nindent 4 }}
spec:
  policyName: belay-fill-volumes
  validationActions: [Deny]
---
# The operator takes the right to get PersistentVolumes as leave to swap them, so this role lacks it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-fill-volumes
  labels: {{- include "belay.labels" . | nindent 4 }}
rules:
- {apiGroups: [''], resources: [persistentvolumes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: belay-fill-volumes
  labels: {{- include "belay.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-fill-volumes}
subjects:
- {kind: ServiceAccount, name: belay-operator, namespace: {{ quote .Release.Namespace }}}
{{- end }}
