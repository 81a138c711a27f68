version: "2"
run:
  build-tags: [bench, e2e]
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errorlint
  - gocognit
  - gocritic
  - misspell
  - nilerr
  - noctx
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        small-agent:
          files:
          - '**/cmd/belay-agent/**'
          - '**/internal/{agent,atomicfile,backup,budget,database,dbserver,feed,files,job,kando,kubeexec,mask,objectstore,problem,proc,progress,realpath,restic,retention,rules,streams,suggest,timetable,tools}/**'
          deny:
          - {pkg: k8s.io, desc: the agent and the pure packages stay free of Kubernetes}
          - {pkg: sigs.k8s.io, desc: the agent and the pure packages stay free of Kubernetes}
          - {pkg: belay.dev/belay/api, desc: the agent and the pure packages stay free of Kubernetes}
        imports-point-down:
          files: ['$all', '!**/internal/operator/**', '!**/internal/controller/**', '!**/test/**']
          deny:
          - {pkg: belay.dev/belay/internal/controller, desc: only the wiring imports a controller}
  exclusions:
    rules:
    # Closing what was only read, or a lock, has no error worth handling.
    - {linters: [errcheck], source: '^\s*defer .*\.Close\(.*\)$'}
    # A test's processes end in its clean-up, after its context.
    - {linters: [noctx], path: '(_test\.go|internal/testkit/)'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [belay.dev/belay]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
