apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: mongodb
actions:
  backup:
    optionNames: [host, port, user, authDatabase, database, exclude, acceptChanges, secret, secretKey, tls, caFile, certFile, pod, container, image]
    phases:
    - name: dump
      func: Task
      objects: &objects
        password: {kind: Secret, name: '{{ index .Options "secret" }}'}
      args:
        command: [kando, database, mongodb, backup]
        env: &env
          OPTIONS: '{{ toJson .Options }}'
          OPT_HOST: '{{ index .Options "host" }}'
          OPT_PASSWORD: >-
            {{- $key := or (index .Options "secretKey") "password" }}
            {{- range .Phases }}{{ range .Secrets }}
            {{- or (index .Data $key | toString) (fail (printf "the Secret %s has nothing under %q; name the key with --option secretKey=KEY" .Name $key)) }}
            {{- end }}{{ end }}
        application: &application
          match: 'mongo'
          pod: '{{ index .Options "pod" }}'
          container: '{{ index .Options "container" }}'
          image: '{{ index .Options "image" }}'
          variables:
          - MONGO_INITDB_ROOT_USERNAME
          - MONGO_INITDB_ROOT_PASSWORD
          - MONGODB_ROOT_USER
          - MONGODB_ROOT_PASSWORD
          - MONGODB_USERNAME
          - MONGODB_PASSWORD
          - MONGODB_DATABASE
          - MONGODB_PORT_NUMBER
  restore:
    optionNames: [host, port, user, authDatabase, database, exclude, table, as, secret, secretKey, tls, caFile, certFile, pod, container, image]
    phases:
    - name: load
      func: Task
      objects: *objects
      args:
        command: [kando, database, mongodb, restore]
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
        command: [kando, database, mongodb, verify]
        env: *env
        application: *application
        scratch: true
