apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: postgres
actions:
  backup:
    optionNames: &options [host, port, user, database, secret, secretKey, tls, caFile, pod, container, image]
    phases:
    - name: dump
      func: Task
      objects: &objects
        password: {kind: Secret, name: '{{ index .Options "secret" }}'}
      args:
        command:
        - sh
        - -c
        - &script |
          #include database.sh
          #include postgres.sh
        - postgres
        - backup
        env: &env
          #include database-env.yml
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
    optionNames: *options
    phases:
    - name: load
      func: Task
      objects: *objects
      args:
        command: [sh, -c, *script, postgres, restore]
        env: *env
        application: *application
        announcesWrites: true
  verify:
    # host, port and pod only say whose backup is the latest.
    optionNames: [host, port, pod, database, query, queryDatabase, serverArgs, scratch, size, storageClass, container, image]
    phases:
    - name: drill
      func: Task
      args:
        command: [sh, -c, *script, postgres, verify]
        env: *env
        application: *application
        scratch: true
