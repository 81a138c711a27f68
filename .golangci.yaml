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
        no-kubernetes:
          files: ['**/cmd/belay-agent/**', '**/internal/{base,storage,agent}/**']
          deny:
          - {pkg: k8s.io, desc: &small the agent stays small and needs no cluster}
          - {pkg: sigs.k8s.io, desc: *small}
          - {pkg: belay.dev/belay/api, desc: *small}
        # A folder imports only those that come before it in docs/architecture.md. Each rule keeps one folder from all that come before it.
        storage:
          files: ['**/internal/base/**']
          deny: [{pkg: belay.dev/belay/internal/storage, desc: &order docs/architecture.md gives the direction of imports}]
        agent:
          files: ['**/internal/{base,storage}/**']
          deny: [{pkg: belay.dev/belay/internal/agent, desc: *order}]
        kube:
          files: ['**/internal/{base,storage,agent}/**']
          deny: [{pkg: belay.dev/belay/internal/kube, desc: *order}]
        reconcile:
          files: ['**/internal/{base,storage,agent,kube}/**']
          deny: [{pkg: belay.dev/belay/internal/reconcile, desc: *order}]
        cloud:
          files: ['**/internal/{base,storage,agent,kube,reconcile}/**']
          deny: [{pkg: belay.dev/belay/internal/cloud, desc: *order}]
        worker:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud}/**']
          deny: [{pkg: belay.dev/belay/internal/worker, desc: *order}]
        action:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker}/**']
          deny: [{pkg: belay.dev/belay/internal/action, desc: *order}]
        protect:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action}/**']
          deny: [{pkg: belay.dev/belay/internal/protect, desc: *order}]
        release:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action,protect}/**']
          deny: [{pkg: belay.dev/belay/internal/release, desc: *order}]
        migrate:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action,protect,release}/**']
          deny: [{pkg: belay.dev/belay/internal/migrate, desc: *order}]
        report:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action,protect,release,migrate}/**']
          deny: [{pkg: belay.dev/belay/internal/report, desc: *order}]
        controller:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action,protect,release,migrate,report}/**']
          deny: [{pkg: belay.dev/belay/internal/controller, desc: *order}]
        app:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action,protect,release,migrate,report,controller}/**']
          deny: [{pkg: belay.dev/belay/internal/app, desc: *order}]
        cli:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action,protect,release,migrate,report,controller,app}/**']
          deny: [{pkg: belay.dev/belay/internal/cli, desc: *order}]
        testkit:
          files: ['**/internal/{base,storage,agent,kube,reconcile,cloud,worker,action,protect,release,migrate,report,controller,app,cli}/**', '!$test']
          deny: [{pkg: belay.dev/belay/internal/testkit, desc: *order}]
        controllers-stand-alone:
          files: ['**/internal/controller/**']
          deny: [{pkg: belay.dev/belay/internal/controller, desc: controllers share code only through the folders before them}]
        release-runs-no-action:
          files: ['**/internal/release/**']
          deny: [{pkg: belay.dev/belay/internal/action, desc: a release knows nothing of Blueprints}]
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
