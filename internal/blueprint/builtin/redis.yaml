apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: redis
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
          #include redis.sh
        - redis
        - backup
        env: &env
          #include database-env.yml
        application: &application
          match: 'redis|valkey'
          pod: '{{ index .Options "pod" }}'
          container: '{{ index .Options "container" }}'
          image: '{{ index .Options "image" }}'
          variables:
          - REDISCLI_AUTH
          - REDIS_PASSWORD
          - REDIS_PORT
          - REDIS_PORT_NUMBER
          - REDIS_TLS_PORT
          - REDIS_TLS_PORT_NUMBER
          - VALKEY_PASSWORD
          - VALKEY_PORT
          - VALKEY_PORT_NUMBER
          - VALKEY_TLS_PORT
          - VALKEY_TLS_PORT_NUMBER
          flags: {requirepass: REDIS_PASSWORD, port: REDIS_PORT, tls-port: REDIS_TLS_PORT}
  restore:
    optionNames: *options
    phases:
    - name: load
      func: Task
      objects: *objects
      args:
        command: [sh, -c, *script, redis, restore]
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
        command: [sh, -c, *script, redis, verify]
        env: *env
        application: *application
        scratch: true
