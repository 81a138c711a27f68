# As itself the operator touches only Belay's own kinds, and reads nodes and the classes of storage. All else it does as a namespace's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-operator
  labels: {{- include "belay.labels" . | nindent 4 }}
rules:
- {apiGroups: [belay.dev], resources: [actionsets], verbs: [get, list, watch, patch, create, delete]}
- {apiGroups: [belay.dev], resources: [modules], verbs: [get, list, watch, patch, create, update, delete]}
- {apiGroups: [belay.dev], resources: [digests], verbs: [list, watch, create, update, delete]}
- {apiGroups: [belay.dev], resources: [repositories, restores, stacks, servers], verbs: [get, list, watch, patch]}
- {apiGroups: [belay.dev], resources: [repositories], verbs: [delete]}
- {apiGroups: [belay.dev], resources: [blueprints, moduletemplates, backuppolicies], verbs: [get, list, watch]}
- {apiGroups: [belay.dev], resources: [schedules], verbs: [get, list, watch, patch]}
- {apiGroups: [belay.dev], resources: [actionsets/status, restores/status, repositories/status, blueprints/status, schedules/status, modules/status, stacks/status, servers/status, backuppolicies/status], verbs: [update]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotclasses], verbs: [list]}
- {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshotclasses], verbs: [list]}
- {apiGroups: [''], resources: [nodes], verbs: [get]}
{{- if .Values.swapVolumes }}
- {apiGroups: [''], resources: [persistentvolumes], verbs: [get, patch]}
{{- end }}
- {apiGroups: [''], resources: [events], verbs: [create, patch]}
- apiGroups: ['']
  resources: [serviceaccounts]
  verbs: [impersonate]
  {{- with .Values.serviceAccountNames }}
  resourceNames: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: belay-operator
  labels: {{- include "belay.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-operator}
subjects:
- {kind: ServiceAccount, name: belay-operator, namespace: {{ quote .Release.Namespace }}}
---
# Gates, the installation's id, the copies of running Blueprints, and leases.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: belay-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "belay.labels" . | nindent 4 }}
rules:
- {apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: belay-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "belay.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: belay-operator}
subjects:
- {kind: ServiceAccount, name: belay-operator, namespace: {{ quote .Release.Namespace }}}
