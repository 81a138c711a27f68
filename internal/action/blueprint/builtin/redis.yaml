apiVersion: belay.dev/v1alpha1
kind: Blueprint
metadata:
  name: redis
actions:
  backup:
    optionNames: &options [host, port, user, database, exclude, secret, secretKey, tls, caFile, tlsSecret, tlsName, pod, container, image]
    phases:
    - name: dump
      func: Task
      objects: &objects
        password: {kind: Secret, name: '{{ index .Options "secret" }}'}
        tls: {kind: Secret, name: '{{ index .Options "tlsSecret" }}'}
      args:
        command: [kando, database, redis, backup]
        env: &env
          OPTIONS: '{{ toJson .Options }}'
          OPT_HOST: '{{ index .Options "host" }}'
          OPT_PASSWORD: >-
            {{- $key := or (index .Options "secretKey") "password" }}
            {{- range .Phases }}{{ range $name, $secret := .Secrets }}{{ if eq $name "password" }}
            {{- or (index .Data $key | toString) (fail (printf "the Secret %s has nothing under %q; name the key with --option secretKey=KEY" .Name $key)) }}
            {{- end }}{{ end }}{{ end }}
          OPT_TLS_CA: '{{ range .Phases }}{{ range $name, $secret := .Secrets }}{{ if eq $name "tls" }}{{ index .Data "ca.crt" | toString }}{{ end }}{{ end }}{{ end }}'
          OPT_TLS_CERTIFICATE: '{{ range .Phases }}{{ range $name, $secret := .Secrets }}{{ if eq $name "tls" }}{{ index .Data "tls.crt" | toString }}{{ end }}{{ end }}{{ end }}'
          OPT_TLS_KEY: '{{ range .Phases }}{{ range $name, $secret := .Secrets }}{{ if eq $name "tls" }}{{ index .Data "tls.key" | toString }}{{ end }}{{ end }}{{ end }}'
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
        command: [kando, database, redis, restore]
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
        command: [kando, database, redis, verify]
        env: *env
        application: *application
        scratch: true
