# In the manner of Kanister's public Blueprints. The image has no kando.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: postgres-dump
actions:
  backup:
    kind: StatefulSet
    outputArtifacts:
      dump:
        keyValue:
          path: '{{ .Phases.dumpAll.Output.path }}'
    phases:
    - func: KubeTask
      name: dumpAll
      objects: &login
        login: {kind: Secret, name: app, namespace: '{{ .StatefulSet.Namespace }}'}
      args:
        image: $DATABASES_IMAGE
        namespace: '{{ .StatefulSet.Namespace }}'
        command:
        - bash
        - -euo
        - pipefail
        - -c
        - |
          export PGHOST={{ .Object.metadata.name }}.{{ .StatefulSet.Namespace }}.svc.cluster.local PGUSER=admin
          export PGPASSWORD='{{ index .Phases.dumpAll.Secrets.login.Data "password" | toString }}'
          path=dumps/{{ toDate "2006-01-02T15:04:05.999999999Z07:00" .Time | date "2006-01-02T15:04:05Z07:00" }}/all.sql.gz
          pg_dumpall --clean -l postgres | gzip | kando location push --profile '{{ toJson .Profile }}' --path "$path" -
          kando output path "$path"
  restore:
    kind: StatefulSet
    inputArtifactNames: [dump]
    phases:
    - func: KubeTask
      name: loadAll
      objects: *login
      args:
        image: $DATABASES_IMAGE
        namespace: '{{ .StatefulSet.Namespace }}'
        command:
        - bash
        - -euo
        - pipefail
        - -c
        - |
          export PGHOST={{ .Object.metadata.name }}.{{ .StatefulSet.Namespace }}.svc.cluster.local PGUSER=admin
          export PGPASSWORD='{{ index .Phases.loadAll.Secrets.login.Data "password" | toString }}'
          kando location pull --profile '{{ toJson .Profile }}' --path '{{ .ArtifactsIn.dump.KeyValue.path }}' - | gunzip | psql -q postgres
  delete:
    inputArtifactNames: [dump]
    phases:
    - func: KubeTask
      name: dropDump
      args:
        image: $DATABASES_IMAGE
        namespace: '{{ .Namespace.Name }}'
        command: [bash, -ec, "kando location delete --profile '{{ toJson .Profile }}' --path '{{ .ArtifactsIn.dump.KeyValue.path }}'"]
---
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: mysql-dump
actions:
  backup:
    outputArtifacts:
      dump:
        keyValue:
          path: '{{ .Phases.dumpAll.Output.path }}'
    phases:
    - func: KubeTask
      name: dumpAll
      objects: &login
        login: {kind: Secret, name: app, namespace: '{{ .StatefulSet.Namespace }}'}
      args:
        image: $DATABASES_IMAGE
        namespace: '{{ .StatefulSet.Namespace }}'
        command:
        - bash
        - -euo
        - pipefail
        - -c
        - |
          export MYSQL_PWD='{{ .Phases.dumpAll.Secrets.login.Data.password | toString }}'
          path=/dumps/{{ toDate "2006-01-02T15:04:05.999999999Z07:00" .Time | date "2006-01-02T15-04-05" }}/all.sql.gz
          mysqldump -h {{ .StatefulSet.Name }} -u root --single-transaction --databases shop blog | gzip - | kando location push -p '{{ toJson .Profile }}' -s $path -
          kando output path $path
  restore:
    inputArtifactNames: [dump]
    phases:
    - func: KubeTask
      name: loadAll
      objects: *login
      args:
        image: $DATABASES_IMAGE
        namespace: '{{ .StatefulSet.Namespace }}'
        command:
        - bash
        - -euo
        - pipefail
        - -c
        - |
          export MYSQL_PWD='{{ .Phases.loadAll.Secrets.login.Data.password | toString }}'
          kando location pull -p '{{ toJson .Profile }}' -s {{ .ArtifactsIn.dump.KeyValue.path }} - | gunzip | mysql -h {{ .StatefulSet.Name }} -u root
  delete:
    inputArtifactNames: [dump]
    phases:
    - func: LocationDelete
      name: dropDump
      args:
        artifact: '{{ .ArtifactsIn.dump.KeyValue.path }}'
