{{- /*
The upgrade that brings the reader roles binds them wherever belay-runner is bound, as `belay enable` would now.
The bindings are hooks, so that they outlast the release like those of `belay enable`.
*/}}
{{- $rbac := "rbac.authorization.k8s.io/v1" }}
{{- if and .Release.IsUpgrade (not (lookup $rbac "ClusterRole" "" "belay-reader")) }}
{{- range $runner := (lookup $rbac "RoleBinding" "" "").items }}
{{- if and (eq $runner.roleRef.kind "ClusterRole") (eq $runner.roleRef.name "belay-runner") $runner.subjects }}
{{- $namespace := lookup "v1" "Namespace" "" $runner.metadata.namespace }}
{{- if and $namespace (not $namespace.metadata.deletionTimestamp) }}
---
apiVersion: {{ $rbac }}
kind: RoleBinding
metadata:
  name: {{ printf "%s-reader" $runner.metadata.name | quote }}
  namespace: {{ quote $runner.metadata.namespace }}
  labels: {app.kubernetes.io/managed-by: belay}
  annotations: {helm.sh/hook: pre-upgrade}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-reader}
subjects: {{ toJson $runner.subjects }}
{{- $accounts := list }}
{{- range $runner.subjects }}
{{- if and (eq .kind "ServiceAccount") (eq .namespace $runner.metadata.namespace) }}
{{- $accounts = append $accounts . }}
{{- end }}
{{- end }}
{{- if and $accounts (eq $runner.metadata.name "belay-runner") }}
---
apiVersion: {{ $rbac }}
kind: ClusterRoleBinding
metadata:
  name: {{ printf "belay-cluster-reader:%s" $runner.metadata.namespace | quote }}
  labels: {app.kubernetes.io/managed-by: belay}
  annotations: {helm.sh/hook: pre-upgrade}
  ownerReferences:
  - {apiVersion: v1, kind: Namespace, name: {{ quote $namespace.metadata.name }}, uid: {{ quote $namespace.metadata.uid }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-cluster-reader}
subjects: {{ toJson $accounts }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
