# Copy this into a chart's templates. The upgrade then fails, before its other hooks, unless a backup is good and reads back.
# Flux runs it as Helm does, and Argo CD as a PreSync hook. The namespace has to be enabled, and the values are:
#
#   backup: {image: IMAGE-OF-BELAY, repository: main, blueprint: postgres, target: statefulset/orders-db}
{{- $name := printf "%s-backup" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '-1002'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '-1002'}
rules:
- {apiGroups: [belay.dev], resources: [actionsets], verbs: [get, list, watch, create, patch]}
- {apiGroups: [belay.dev], resources: [repositories, blueprints], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get, list]}
- {apiGroups: [''], resources: [pods, persistentvolumeclaims], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '-1001'}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '-1000'}
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: backup
        image: {{ .Values.backup.image }}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        args:
        - backup
        - {{ .Values.backup.target }}
        - --repository={{ .Values.backup.repository }}
        - --blueprint={{ .Values.backup.blueprint }}
        - --purpose=pre-upgrade
        - --read-back
        # Argo CD runs the hook before the first install too. Set this value for that one sync.
        - --ignore-not-found={{ .Values.backup.firstInstall | default false }}
        # Together these have to stay below Helm's --timeout, which is 5m by default.
        - --pickup-timeout={{ .Values.backup.pickupTimeout | default "30s" }}
        - --timeout={{ .Values.backup.timeout | default "4m" }}
