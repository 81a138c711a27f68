rule_files: [../../../charts/belay/monitoring/alerts.yaml]
tests:
- name: a change of leader does not restart the wait
  interval: 1m
  input_series:
  - {series: 'belay_schedule_overdue{namespace="shop",schedule="nightly",pod="a"}', values: 0 1 1 1 stale}
  - {series: 'belay_schedule_overdue{namespace="shop",schedule="nightly",pod="b"}', values: _ _ _ _ 1 1 1 0}
  - {series: 'belay_schedule_overdue{namespace="shop",schedule="hourly"}', values: 0x7}
  alert_rule_test:
  - {alertname: BelayBackupOverdue, eval_time: 5m}
  - alertname: BelayBackupOverdue
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, schedule: nightly}
      exp_annotations:
        summary: The Schedule shop/nightly has gone too long without a good run
        description: Run `belay explain schedule/nightly -n shop`.
  - {alertname: BelayBackupOverdue, eval_time: 7m}
- name: a Schedule that is not ready fires, unless the alert for an overdue one does
  interval: 1m
  input_series:
  - {series: 'belay_schedule_ready{namespace="shop",schedule="dead"}', values: 0x20}
  - {series: 'belay_schedule_overdue{namespace="shop",schedule="dead"}', values: 0x20}
  - {series: 'belay_schedule_ready{namespace="shop",schedule="late"}', values: 0x20}
  - {series: 'belay_schedule_overdue{namespace="shop",schedule="late"}', values: 1x20}
  - {series: 'belay_schedule_ready{namespace="shop",schedule="well"}', values: 1x20}
  alert_rule_test:
  - {alertname: BelayScheduleNotReady, eval_time: 14m}
  - alertname: BelayScheduleNotReady
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, schedule: dead}
      exp_annotations:
        summary: The Schedule shop/dead cannot run, or has lost its backups
        description: Run `belay explain schedule/dead -n shop`.
- name: data at risk fires only if it lasts
  interval: 1m
  input_series:
  - {series: 'belay_schedule_data_at_risk_seconds{namespace="shop",schedule="pg"}', values: 5 90 5 65+60x6}
  alert_rule_test:
  - {alertname: BelayDataAtRisk, eval_time: 7m}
  - alertname: BelayDataAtRisk
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, schedule: pg}
      exp_annotations:
        summary: The Schedule shop/pg cannot recover the last minutes of its server
        description: Run `belay explain schedule/pg -n shop`.
- name: a failed drill and damage fire at once
  interval: 1m
  input_series:
  - {series: 'belay_drill_failed{namespace="shop",application="statefulset/pg"}', values: 0 1}
  - {series: 'belay_repository_damaged{namespace="shop",repository="main"}', values: 0 1}
  alert_rule_test:
  - {alertname: BelayDrillFailed, eval_time: 0m}
  - {alertname: BelayRepositoryDamaged, eval_time: 0m}
  - alertname: BelayDrillFailed
    eval_time: 1m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, application: statefulset/pg}
      exp_annotations:
        summary: A backup of statefulset/pg in shop has failed its restore drill
        description: Run `belay status -n shop`.
  - alertname: BelayRepositoryDamaged
    eval_time: 1m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, repository: main}
      exp_annotations:
        summary: The repository shop/main is damaged, and its backups are suspect
        description: Run `belay explain repository/main -n shop`.
- name: a source that has lost data fires at once, and until the loss is accepted
  interval: 1m
  input_series:
  - {series: 'belay_schedule_source_shrank{namespace="shop",schedule="nightly"}', values: 0 1 0}
  - {series: 'belay_schedule_source_shrank{namespace="shop",schedule="hourly"}', values: 0 0 0}
  alert_rule_test:
  - {alertname: BelaySourceShrank, eval_time: 0m}
  - alertname: BelaySourceShrank
    eval_time: 1m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, schedule: nightly}
      exp_annotations:
        summary: The source of the Schedule shop/nightly has lost data
        description: Run `belay explain schedule/nightly -n shop`.
  - {alertname: BelaySourceShrank, eval_time: 2m}
- name: each state has its own alert, and a deletion that waits for a user has none
  interval: 1m
  input_series:
  - {series: 'belay_module_manifest_state{namespace="shop",module="broken",state="Error"}', values: 1x20}
  - {series: 'belay_module_manifest_state{namespace="shop",module="unhappy",state="Error"}', values: 0x20}
  - {series: 'belay_module_state{namespace="shop",module="unhappy",state="Error"}', values: 1x20}
  - {series: 'belay_module_waiting_for_user{namespace="shop",module="unhappy"}', values: 0x20}
  - {series: 'belay_module_manifest_state{namespace="shop",module="leaving",state="Deleting"}', values: 1x20}
  - {series: 'belay_module_state{namespace="shop",module="leaving",state="Error"}', values: 1x20}
  - {series: 'belay_module_waiting_for_user{namespace="shop",module="leaving"}', values: 1x20}
  alert_rule_test:
  - alertname: BelayModuleError
    eval_time: 20m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, module: broken}
      exp_annotations:
        summary: The objects of the Module shop/broken are not applied and running
        description: Run `belay explain module/broken -n shop`.
  - alertname: BelayModuleReportsError
    eval_time: 20m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, module: unhappy}
      exp_annotations:
        summary: The operator of the Module shop/unhappy reports Error
        description: Run `belay explain module/unhappy -n shop`.
- name: silence is an alert
  interval: 1m
  input_series:
  - {series: belay_up, values: 1x10 stale}
  alert_rule_test:
  - {alertname: BelayDown, eval_time: 15m}
  - alertname: BelayDown
    eval_time: 22m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Belay operator reports, so nothing may be backed up, and no other alert can fire
        description: Check the operator's pod, and that Prometheus scrapes it.
- name: a copy that is behind, a lock that fails and a policy that is not ready fire
  interval: 1m
  input_series:
  - {series: 'belay_schedule_copy_lag_seconds{namespace="shop",schedule="nightly",repository="offsite"}', values: 21000+60x20}
  - {series: 'belay_repository_locked{namespace="shop",repository="main"}', values: 0x20}
  - {series: 'belay_policy_ready{policy="cluster"}', values: 0x20}
  alert_rule_test:
  - {alertname: BelayCopyBehind, eval_time: 10m}
  - alertname: BelayCopyBehind
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, schedule: nightly, repository: offsite}
      exp_annotations:
        summary: The copy offsite of the Schedule shop/nightly is over six hours behind
        description: Run `belay explain schedule/nightly -n shop`.
  - alertname: BelayRepositoryNotLocked
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, repository: main}
      exp_annotations:
        summary: Object Lock may not protect the repository shop/main, or its files were overwritten
        description: Run `belay explain repository/main -n shop`.
  - alertname: BelayPolicyNotReady
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical, policy: cluster}
      exp_annotations:
        summary: The BackupPolicy cluster does not protect all of its namespaces
        description: Run `kubectl describe backuppolicy cluster`.
