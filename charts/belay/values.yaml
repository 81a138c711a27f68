# The image of the operator and of its workers. `make image` builds one.
image: belay:devel
imagePullPolicy: IfNotPresent
# For the operator. Workers use those of their namespace's service account, and of the workload.
imagePullSecrets: []

# One is the leader, and the others stand by.
replicas: 1
resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []
priorityClassName: ''
podLabels: {}
podAnnotations: {}
# Variables of the operator, such as AWS_REGION or HTTPS_PROXY.
env: {}
# Of the operator's own account, such as that which gives it a cloud identity.
serviceAccountAnnotations: {}

# The service accounts that the operator may act as in any namespace. `belay enable --service-account`
# allows another in one namespace. An empty list allows all, which is as much as cluster-admin.
serviceAccountNames: [belay]

# Gives Kubernetes' own roles view, edit and admin the rights of belay-viewer and belay-editor.
aggregateRoles: true

# A podOverride for every worker. Those of a Blueprint or an ActionSet win over it.
workerPodOverride:
  containers:
  - name: container
    resources:
      requests: {cpu: 50m, memory: 64Mi}
# For the pod of every worker, such as the label that gives it a cloud identity.
workerPodLabels: {}
workerPodAnnotations: {}

# Lets the operator patch PersistentVolumes, so that a restore from a kept snapshot swaps the volume and copies nothing.
swapVolumes: false
# Lets the operator give a filled volume to a PVC whose dataSourceRef names a Restore. An admission policy confines that right.
# Without ValidatingAdmissionPolicy, as before Kubernetes 1.30, this has no effect, and such PVCs need swapVolumes.
fillVolumes: true
# Lets the operator enable the namespaces of BackupPolicies. `belay protect` grants the same without this.
backupPolicies: false

# The prune and the check that each repository with a Schedule gets. Only the random forms are accepted.
maintenance:
  pruneSchedule: '@weekly-random'
  checkSchedule: '@weekly-random'
  # Such as 22:00-05:00.
  window: ''
  timeZone: UTC
  timeout: 24h

# How many runs of Schedules, prunes and checks may be under way in the whole cluster. 0 is no limit.
maxScheduledRuns: 10

# How many Modules are rendered and applied at once. One that only waits does not count.
moduleWorkers: 8

metrics:
  # Serves /metrics on port 8080 of the operator's pod, to whoever can reach that.
  enabled: true
  # A PodMonitor, and a PrometheusRule with the alerts. Both need the Prometheus operator.
  podMonitor: false
  alerts: false
  # A ConfigMap with the dashboard, labelled for Grafana's sidecar.
  grafana: false
  # For those three, such as the label by which your Prometheus selects them.
  labels: {}

# Lets a Repository or a Profile with no keys use a worker's cloud identity, and the RDS functions the operator's.
ambientCredentials: false

# The UUID of a lost installation, to take its place.
installationID: ''
