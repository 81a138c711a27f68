# Each rule drops the labels of the operator's pod, so that a change of leader does not make an alert anew.
groups:
- name: belay
  rules:
  - alert: BelayBackupOverdue
    expr: max by (namespace, schedule) (belay_schedule_overdue) == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The Schedule {{ $labels.namespace }}/{{ $labels.schedule }} has gone too long without a good run
      description: Run `belay explain schedule/{{ $labels.schedule }} -n {{ $labels.namespace }}`.
  - alert: BelayDataAtRisk
    expr: max by (namespace, schedule) (belay_schedule_data_at_risk_seconds) > 60
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The Schedule {{ $labels.namespace }}/{{ $labels.schedule }} cannot recover the last minutes of its server
      description: Run `belay explain schedule/{{ $labels.schedule }} -n {{ $labels.namespace }}`.
  - alert: BelayScheduleNotReady
    expr: |
      max by (namespace, schedule) (belay_schedule_ready) == 0
        unless max by (namespace, schedule) (belay_schedule_overdue) == 1
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: The Schedule {{ $labels.namespace }}/{{ $labels.schedule }} cannot run, or has lost its backups
      description: Run `belay explain schedule/{{ $labels.schedule }} -n {{ $labels.namespace }}`.
  - alert: BelaySourceShrank
    expr: max by (namespace, schedule) (belay_schedule_source_shrank) == 1
    labels: {severity: critical}
    annotations:
      summary: The source of the Schedule {{ $labels.namespace }}/{{ $labels.schedule }} has lost data
      description: Run `belay explain schedule/{{ $labels.schedule }} -n {{ $labels.namespace }}`.
  - alert: BelayDrillFailed
    expr: max by (namespace, application) (belay_drill_failed) == 1
    labels: {severity: critical}
    annotations:
      summary: A backup of {{ $labels.application }} in {{ $labels.namespace }} has failed its restore drill
      description: Run `belay status -n {{ $labels.namespace }}`.
  - alert: BelayRepositoryDamaged
    expr: max by (namespace, repository) (belay_repository_damaged) == 1
    labels: {severity: critical}
    annotations:
      summary: The repository {{ $labels.namespace }}/{{ $labels.repository }} is damaged, and its backups are suspect
      description: Run `belay explain repository/{{ $labels.repository }} -n {{ $labels.namespace }}`.
  - alert: BelayCopyBehind
    expr: max by (namespace, schedule, repository) (belay_schedule_copy_lag_seconds) > 6 * 3600
    labels: {severity: warning}
    annotations:
      summary: The copy {{ $labels.repository }} of the Schedule {{ $labels.namespace }}/{{ $labels.schedule }} is over six hours behind
      description: Run `belay explain schedule/{{ $labels.schedule }} -n {{ $labels.namespace }}`.
  - alert: BelayRepositoryNotLocked
    expr: max by (namespace, repository) (belay_repository_locked) == 0
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: Object Lock may not protect the repository {{ $labels.namespace }}/{{ $labels.repository }}, or its files were overwritten
      description: Run `belay explain repository/{{ $labels.repository }} -n {{ $labels.namespace }}`.
  - alert: BelayPolicyNotReady
    expr: max by (policy) (belay_policy_ready) == 0
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: The BackupPolicy {{ $labels.policy }} does not protect all of its namespaces
      description: Run `kubectl describe backuppolicy {{ $labels.policy }}`.
  - alert: BelayModuleError
    expr: max by (namespace, module) (belay_module_manifest_state{state="Error"}) == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The objects of the Module {{ $labels.namespace }}/{{ $labels.module }} are not applied and running
      description: Run `belay explain module/{{ $labels.module }} -n {{ $labels.namespace }}`.
  - alert: BelayModuleReportsError
    expr: |
      max by (namespace, module) (belay_module_state{state="Error"}) == 1
        unless max by (namespace, module) (belay_module_waiting_for_user) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The operator of the Module {{ $labels.namespace }}/{{ $labels.module }} reports Error
      description: Run `belay explain module/{{ $labels.module }} -n {{ $labels.namespace }}`.
  - alert: BelayDown
    expr: absent(belay_up == 1)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No Belay operator reports, so nothing may be backed up, and no other alert can fire
      description: Check the operator's pod, and that Prometheus scrapes it.
