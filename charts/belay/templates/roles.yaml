# What `belay enable` binds to a service account, within its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-runner
  labels: {{- include "belay.labels" . | nindent 4 }}
rules:
- {apiGroups: [''], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [''], resources: [pods/log, namespaces], verbs: [get]}
- {apiGroups: [''], resources: [pods/exec], verbs: [get, create]}
- {apiGroups: [''], resources: [secrets], verbs: [get, list, create, update, delete]}
- {apiGroups: [''], resources: [configmaps], verbs: [get, list, create, update, delete]}
- {apiGroups: [''], resources: [persistentvolumeclaims], verbs: [get, list, create, patch, delete]}
- {apiGroups: [''], resources: [events, resourcequotas], verbs: [list]}
- {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get, list, patch]}
- {apiGroups: [belay.dev], resources: [blueprints, profiles, repositories, schedules, modules, moduletemplates, stacks, servers], verbs: [get, list]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list]}
- {apiGroups: [apps], resources: [daemonsets, replicasets], verbs: [get, list]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, create, patch, delete]}
- {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshots], verbs: [get, create, patch, delete]}
---
# Sees runs and their progress, and neither pods, logs nor Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-viewer
  labels:
    {{- include "belay.labels" . | nindent 4 }}
    {{- if .Values.aggregateRoles }}
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    {{- end }}
rules:
- {apiGroups: [belay.dev], resources: [actionsets, blueprints, profiles, repositories, schedules, modules, moduletemplates, stacks, servers, digests], verbs: [get, list, watch]}
---
# Starts runs, and so can do whatever the namespace's service account can.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-editor
  labels:
    {{- include "belay.labels" . | nindent 4 }}
    {{- if .Values.aggregateRoles }}
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    {{- end }}
rules:
- {apiGroups: [belay.dev], resources: [actionsets, blueprints, profiles, repositories, schedules, modules, moduletemplates, stacks, servers], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [belay.dev], resources: [digests], verbs: [get, list, watch]}
- {apiGroups: [''], resources: [configmaps, pods/log], verbs: [get]}
- {apiGroups: [''], resources: [secrets], verbs: [get, create, update, delete]}
# `admin` lacks these, and without them its holders could not bind belay-runner.
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, create, patch, delete]}
- {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshots], verbs: [get, create, patch, delete]}
