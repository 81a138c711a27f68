# Kanister's restic functions, in the manner of its public Blueprints. The images that are named do not exist.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: one
actions:
  backup:
    outputArtifacts:
      snapshot:
        keyValue:
          repository: '{{ .Profile.Location.Bucket }}/$NAMESPACE/one'
          id: '{{ .Phases.copy.Output.backupID }}'
          tag: '{{ .Phases.copy.Output.backupTag }}'
    phases:
    - func: BackupData
      name: copy
      args:
        namespace: '{{ .StatefulSet.Namespace }}'
        pod: '{{ index .StatefulSet.Pods 0 }}'
        container: app
        includePath: /data
        backupArtifactPrefix: '{{ .Profile.Location.Bucket }}/$NAMESPACE/one'
  restore:
    inputArtifactNames: [snapshot]
    phases:
    - {func: ScaleWorkload, name: stop, args: {namespace: '{{ .StatefulSet.Namespace }}', name: '{{ .StatefulSet.Name }}', kind: StatefulSet, replicas: 0}}
    - func: RestoreData
      name: copy
      args:
        namespace: '{{ .StatefulSet.Namespace }}'
        pod: '{{ index .StatefulSet.Pods 0 }}'
        image: example.com/kanister-tools:1
        backupArtifactPrefix: '{{ .ArtifactsIn.snapshot.KeyValue.repository }}'
        backupIdentifier: '{{ .ArtifactsIn.snapshot.KeyValue.id }}'
    - {func: ScaleWorkload, name: start, args: {replicas: 1}}
  delete:
    inputArtifactNames: [snapshot]
    phases:
    - func: BackupDataStats
      name: measure
      args:
        namespace: '{{ .Namespace.Name }}'
        backupArtifactPrefix: '{{ .ArtifactsIn.snapshot.KeyValue.repository }}'
        backupID: '{{ .ArtifactsIn.snapshot.KeyValue.id }}'
    - func: DeleteData
      name: forget
      args:
        namespace: '{{ .Namespace.Name }}'
        backupArtifactPrefix: '{{ .ArtifactsIn.snapshot.KeyValue.repository }}'
        backupTag: '{{ .ArtifactsIn.snapshot.KeyValue.tag }}'
        reclaimSpace: true
---
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: all
actions:
  backup:
    outputArtifacts:
      snapshots:
        keyValue:
          info: '{{ .Phases.copy.Output.BackupAllInfo }}'
    phases:
    - func: BackupDataAll
      name: copy
      args:
        namespace: '{{ .StatefulSet.Namespace }}'
        container: app
        includePath: /data
        backupArtifactPrefix: $NAMESPACE/all
        encryptionKey: '{{ .Secrets.key.Data.password | toString }}'
  restore:
    inputArtifactNames: [snapshots]
    phases:
    - {func: ScaleWorkload, name: stop, args: {replicas: 0}}
    - func: RestoreDataAll
      name: copy
      args:
        namespace: '{{ .StatefulSet.Namespace }}'
        pods: '{{ range .StatefulSet.Pods }} {{ . }}{{ end }}'
        image: example.com/kanister-tools:1
        backupArtifactPrefix: '{{ .Profile.Location.Bucket }}/$NAMESPACE/all'
        backupInfo: '{{ .ArtifactsIn.snapshots.KeyValue.info }}'
        encryptionKey: '{{ .Secrets.key.Data.password | toString }}'
    - {func: ScaleWorkload, name: start, args: {replicas: '{{ len .StatefulSet.Pods }}'}}
  delete:
    inputArtifactNames: [snapshots]
    phases:
    - func: DeleteDataAll
      name: forget
      args:
        namespace: '{{ .Namespace.Name }}'
        backupArtifactPrefix: '{{ .Profile.Location.Bucket }}/$NAMESPACE/all'
        backupInfo: '{{ .ArtifactsIn.snapshots.KeyValue.info }}'
        encryptionKey: '{{ .Secrets.key.Data.password | toString }}'
---
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: volume
actions:
  backup:
    outputArtifacts:
      snapshot:
        keyValue:
          repository: '{{ .Phases.copy.Output.backupArtifactLocation }}'
          root: '{{ .Phases.copy.Output.backupRoot }}'
          tag: '{{ .Phases.copy.Output.backupTag }}'
    phases:
    - func: CopyVolumeData
      name: copy
      args:
        namespace: '{{ .PVC.Namespace }}'
        volume: '{{ .PVC.Name }}'
        dataArtifactPrefix: $NAMESPACE/volume
  restore:
    inputArtifactNames: [snapshot]
    phases:
    - func: PrepareData
      name: clear
      args:
        namespace: '{{ .PVC.Namespace }}'
        image: $SHELL_IMAGE
        volumes: {'{{ .PVC.Name }}': /old}
        command: [sh, -ec, 'kando output found "$(ls /old | wc -l)"; chmod -R u+w /old/*; rm -r /old/*']
    - func: RestoreData
      name: copy
      args:
        namespace: '{{ .PVC.Namespace }}'
        image: example.com/kanister-tools:1
        volumes: {'{{ .PVC.Name }}': '{{ .ArtifactsIn.snapshot.KeyValue.root }}'}
        backupArtifactPrefix: '{{ .ArtifactsIn.snapshot.KeyValue.repository }}'
        backupTag: '{{ .ArtifactsIn.snapshot.KeyValue.tag }}'
