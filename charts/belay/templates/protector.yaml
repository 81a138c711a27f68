# What the operator needs for BackupPolicies. With it, the operator can enable any namespace, and so edit all that is in it.
# It is bound by `belay protect`, or by the value backupPolicies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-protector
  labels: {{- include "belay.labels" . | nindent 4 }}
rules:
- {apiGroups: [''], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [''], resources: [serviceaccounts], verbs: [create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterrolebindings], verbs: [get, create, update]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [belay-runner, belay-reader, belay-cluster-reader, view, edit], verbs: [bind]}
- {apiGroups: [belay.dev], resources: [repositories, schedules], verbs: [create, update, delete]}
{{- if .Values.backupPolicies }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: belay-protector-by-chart
  labels: {{- include "belay.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-protector}
subjects:
- {kind: ServiceAccount, name: belay-operator, namespace: {{ quote .Release.Namespace }}}
{{- end }}
