OPT_HOST: '{{ index .Options "host" }}'
OPT_PORT: '{{ index .Options "port" }}'
OPT_USER: '{{ index .Options "user" }}'
OPT_DATABASE: '{{ index .Options "database" }}'
OPT_TLS: '{{ index .Options "tls" }}'
OPT_CA_FILE: '{{ index .Options "caFile" }}'
OPT_POD: '{{ index .Options "pod" }}'
OPT_QUERY: '{{ index .Options "query" }}'
OPT_QUERY_DATABASE: '{{ index .Options "queryDatabase" }}'
OPT_SERVER_ARGS: '{{ index .Options "serverArgs" }}'
OPT_PASSWORD: >-
  {{- $key := or (index .Options "secretKey") "password" }}
  {{- range .Phases }}{{ range .Secrets }}
  {{- or (index .Data $key | toString) (fail (printf "the Secret %s has nothing under %q; name the key with --option secretKey=KEY" .Name $key)) }}
  {{- end }}{{ end }}
