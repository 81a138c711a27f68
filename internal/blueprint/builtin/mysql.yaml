apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: mysql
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
          #include mysql.sh
        - mysql
        - backup
        env: &env
          #include database-env.yml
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
    optionNames: *options
    phases:
    - name: load
      func: Task
      objects: *objects
      args:
        command: [sh, -c, *script, mysql, restore]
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
        command: [sh, -c, *script, mysql, verify]
        env: *env
        application: *application
        scratch: true
