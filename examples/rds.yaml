# Keeps a PostgreSQL database of Amazon RDS both as a snapshot and as a dump. docs/rds.md has the commands.
apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata: {name: rds}
actions:
  backup:
    phases:
    - name: snapshot
      func: CreateRDSSnapshot
      args: {instanceID: '{{ .Options.instance }}', dbEngine: '{{ .Options.engine }}'}
    - name: export
      func: ExportRDSSnapshotToLocation
      args:
        instanceID: '{{ .Options.instance }}'
        dbEngine: '{{ .Options.engine }}'
        snapshotID: '{{ .Phases.snapshot.Output.snapshotID }}'
        password: '{{ .Secrets.db.Data.password | toString }}'
    outputArtifacts:
      rds:
        keyValue:
          engine: '{{ .Options.engine }}'
          instanceID: '{{ .Phases.snapshot.Output.instanceID }}'
          snapshotID: '{{ .Phases.snapshot.Output.snapshotID }}'
          securityGroupID: '{{ .Phases.snapshot.Output.securityGroupID }}'
          dbSubnetGroup: '{{ .Phases.snapshot.Output.dbSubnetGroup }}'
          backupID: '{{ .Phases.export.Output.backupID }}'
  # Replaces the instance or the cluster by one made from the snapshot.
  restore:
    inputArtifactNames: [rds]
    phases:
    - name: replace
      func: RestoreRDSSnapshot
      args:
        instanceID: '{{ .ArtifactsIn.rds.KeyValue.instanceID }}'
        dbEngine: '{{ .ArtifactsIn.rds.KeyValue.engine }}'
        snapshotID: '{{ .ArtifactsIn.rds.KeyValue.snapshotID }}'
        securityGroupID: '{{ .ArtifactsIn.rds.KeyValue.securityGroupID }}'
        dbSubnetGroup: '{{ .ArtifactsIn.rds.KeyValue.dbSubnetGroup }}'
  # Loads the dump into the running one.
  load:
    inputArtifactNames: [rds]
    phases:
    - name: load
      func: RestoreRDSSnapshot
      args:
        instanceID: '{{ .ArtifactsIn.rds.KeyValue.instanceID }}'
        dbEngine: '{{ .ArtifactsIn.rds.KeyValue.engine }}'
        backupID: '{{ .ArtifactsIn.rds.KeyValue.backupID }}'
        password: '{{ .Secrets.db.Data.password | toString }}'
  delete:
    inputArtifactNames: [rds]
    phases:
    - name: snapshot
      func: DeleteRDSSnapshot
      args: {snapshotID: '{{ .ArtifactsIn.rds.KeyValue.snapshotID }}', dbEngine: '{{ .ArtifactsIn.rds.KeyValue.engine }}'}
    - name: dump
      func: LocationDelete
      args: {artifact: '{{ .ArtifactsIn.rds.KeyValue.instanceID }}/{{ .ArtifactsIn.rds.KeyValue.backupID }}'}
