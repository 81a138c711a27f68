apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: mysql
actions:
  backup:
    optionNames: [host, port, user, database, exclude, secret, secretKey, tls, caFile, pod, container, image]
    phases:
    - name: dump
      func: Task
      objects: &objects
        password: {kind: Secret, name: '{{ index .Options "secret" }}'}
      args:
        command: [kando, database, mysql, backup]
        env: &env
          OPTIONS: '{{ toJson .Options }}'
          OPT_HOST: '{{ index .Options "host" }}'
          OPT_PASSWORD: >-
            {{- $key := or (index .Options "secretKey") "password" }}
            {{- range .Phases }}{{ range .Secrets }}
            {{- or (index .Data $key | toString) (fail (printf "the Secret %s has nothing under %q; name the key with --option secretKey=KEY" .Name $key)) }}
            {{- end }}{{ end }}
        application: &application
          match: 'mysql|mariadb|percona'
          pod: '{{ index .Options "pod" }}'
          container: '{{ index .Options "container" }}'
          image: '{{ index .Options "image" }}'
          variables:
          - MARIADB_ROOT_USER
          - MARIADB_ROOT_PASSWORD
          - MARIADB_USER
          - MARIADB_PASSWORD
          - MARIADB_PORT_NUMBER
          - MYSQL_ROOT_USER
          - MYSQL_ROOT_PASSWORD
          - MYSQL_USER
          - MYSQL_PASSWORD
          - MYSQL_PORT_NUMBER
          - MYSQL_TCP_PORT
          flags: {port: MYSQL_TCP_PORT}
  restore:
    optionNames: [host, port, user, database, exclude, table, as, secret, secretKey, tls, caFile, pod, container, image]
    phases:
    - name: load
      func: Task
      objects: *objects
      args:
        command: [kando, database, mysql, restore]
        env: *env
        application: *application
        announcesWrites: true
  verify:
    # host, port and pod only say whose backup is the latest.
    optionNames: [host, port, pod, database, exclude, query, queryDatabase, serverArgs, scratch, size, storageClass, container, image]
    phases:
    - name: drill
      func: Task
      args:
        command: [kando, database, mysql, verify]
        env: *env
        application: *application
        scratch: true
