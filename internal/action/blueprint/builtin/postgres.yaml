apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: postgres
actions:
  backup:
    optionNames: [host, port, user, database, exclude, secret, secretKey, tls, caFile, pod, container, image, archive, restorePoint, snapshot, keepSnapshots]
    phases:
    - name: dump
      func: Task
      objects: &objects
        password: {kind: Secret, name: '{{ index .Options "secret" }}'}
      args:
        command: [kando, database, postgres, backup]
        env: &env
          OPTIONS: '{{ toJson .Options }}'
          OPT_HOST: '{{ index .Options "host" }}'
          OPT_PASSWORD: >-
            {{- $key := or (index .Options "secretKey") "password" }}
            {{- range .Phases }}{{ range .Secrets }}
            {{- or (index .Data $key | toString) (fail (printf "the Secret %s has nothing under %q; name the key with --option secretKey=KEY" .Name $key)) }}
            {{- end }}{{ end }}
        application: &application
          match: 'postgres|postgis|pgvector|timescale|spilo'
          pod: '{{ index .Options "pod" }}'
          container: '{{ index .Options "container" }}'
          image: '{{ index .Options "image" }}'
          variables:
          - POSTGRES_USER
          - POSTGRES_USERNAME
          - POSTGRES_PASSWORD
          - POSTGRES_POSTGRES_PASSWORD
          - POSTGRES_PORT_NUMBER
          - POSTGRESQL_USER
          - POSTGRESQL_USERNAME
          - POSTGRESQL_PASSWORD
          - POSTGRESQL_POSTGRES_PASSWORD
          - POSTGRESQL_ADMIN_PASSWORD
          - POSTGRESQL_PORT_NUMBER
          - PGUSER_SUPERUSER
          - PGPASSWORD_SUPERUSER
          - PGPORT
  restore:
    optionNames: [host, port, user, database, exclude, table, as, at, restorePoint, serverArgs, scratch, size, storageClass, secret, secretKey, tls, caFile, pod, container, image]
    phases:
    - name: load
      func: Task
      objects: *objects
      args:
        command: [kando, database, postgres, restore]
        env: *env
        application: *application
        announcesWrites: true
        scratch: '{{ if or (index .Options "at") (index .Options "restorePoint") }}true{{ end }}'
  verify:
    # host, port and pod only say whose backup is the latest.
    optionNames: [host, port, pod, database, exclude, at, query, queryDatabase, serverArgs, scratch, size, storageClass, container, image]
    phases:
    - name: drill
      func: Task
      args:
        command: [kando, database, postgres, verify]
        env: *env
        application: *application
        scratch: true
  collect:
    optionNames: [host, port, user, secret, secretKey, tls, caFile, pod, container, image, archive, window, slotLimit]
    phases:
    - name: collect
      func: Task
      objects: *objects
      args:
        command: [kando, database, postgres, collect]
        env: *env
        application: *application
  release:
    optionNames: [host, port, user, secret, secretKey, tls, caFile, pod, container, image, archive]
    phases:
    - name: release
      func: Task
      objects: *objects
      args:
        command: [kando, database, postgres, release]
        env: *env
        application: *application
