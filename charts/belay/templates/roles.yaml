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
- {apiGroups: [''], resources: [events, limitranges, resourcequotas, services], verbs: [list]}
- {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get, list, patch]}
- {apiGroups: [belay.dev], resources: [blueprints, profiles, repositories, schedules, modules, moduletemplates, stacks, servers], verbs: [get, list]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list]}
- {apiGroups: [apps], resources: [daemonsets, replicasets], verbs: [get, list]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, create, patch, delete]}
- {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshots], verbs: [get, create, patch, delete]}
---
# Lets a backup find every object of its namespace. It has no get, which on every resource would include pods/exec and pods/proxy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-reader
  labels: {{- include "belay.labels" . | nindent 4 }}
rules:
- {apiGroups: ['*'], resources: ['*'], verbs: [list]}
---
# Lets a backup read the cluster-scoped objects that its namespace needs. `belay enable` binds it if its caller may.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-cluster-reader
  labels: {{- include "belay.labels" . | nindent 4 }}
rules:
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
- {apiGroups: [''], resources: [persistentvolumes], verbs: [get]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [get]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [get, list]}
---
# Lets the admin of a namespace bind belay-reader there, although that lists kinds which `admin` does not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-enabler
  labels:
    {{- include "belay.labels" . | nindent 4 }}
    {{- if .Values.aggregateRoles }}
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
    {{- end }}
rules:
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [belay-reader], verbs: [bind]}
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
- {apiGroups: [belay.dev], resources: [actionsets, restores, blueprints, profiles, repositories, schedules, modules, moduletemplates, stacks, servers, digests], verbs: [get, list, watch]}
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
- {apiGroups: [belay.dev], resources: [actionsets, restores, blueprints, profiles, repositories, schedules, modules, moduletemplates, stacks, servers], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [belay.dev], resources: [digests], verbs: [get, list, watch]}
- {apiGroups: [''], resources: [configmaps, pods/log], verbs: [get]}
- {apiGroups: [''], resources: [secrets], verbs: [get, create, update, delete]}
# `admin` lacks these, and without them its holders could not bind belay-runner.
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, create, patch, delete]}
- {apiGroups: [groupsnapshot.storage.k8s.io], resources: [volumegroupsnapshots], verbs: [get, create, patch, delete]}
