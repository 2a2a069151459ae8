version: "2"

run:
  timeout: 30m
  build-tags: [node]
  allow-serial-runners: true # Wait for another clone's run, and do not fail.

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errname
  - errorlint
  - exhaustive
  - forcetypeassert
  - funlen
  - gocheckcompilerdirectives
  - gocognit
  - gocritic
  - intrange
  - makezero
  - misspell
  - modernize
  - nilerr
  - nilnesserr
  - noctx
  - nolintlint
  - nosprintfhostport
  - predeclared
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  - wastedassign
  settings:
    depguard:
      rules:
        everywhere:
          deny:
          - {pkg: k8s.io/kubernetes, desc: it is not a library; use k8s.io/component-helpers}
        daemons:
          files: ["**/agent/*.go", "**/webhook/*.go", "**/scaler/**/*.go", "**/scaler/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/agent$, desc: daemons share code only through internal/}
          - {pkg: spillway.sh/spillway/webhook$, desc: daemons share code only through internal/}
          - {pkg: spillway.sh/spillway/scaler$, desc: daemons share code only through internal/}
        # The layers of CONTRIBUTING.md. Each rule names a layer and all below it, and denies them that layer.
        pure:
          files: ["**/scaler/internal/{accounting,history,plan,release,scaleup,relief,interruption,scaledown,protection,report,placement,eviction,usage,profile,inventory,nodegroup,step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: github.com/aws, desc: decisions are pure functions}
          - {pkg: k8s.io/client-go, desc: decisions are pure functions}
          - {pkg: k8s.io/utils/clock, desc: decisions are pure functions}
          - {pkg: sigs.k8s.io/controller-runtime, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/act, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/admin, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/async, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/aws, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/cluster, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/historyreport, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/inspect, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/kube, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/loop, desc: decisions are pure functions}
          - {pkg: spillway.sh/spillway/scaler/internal/sim, desc: decisions are pure functions}
        plan:
          files: ["**/scaler/internal/{plan,release,scaleup,relief,interruption,scaledown,protection,report,placement,eviction,usage,profile,inventory,nodegroup,step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/internal/accounting, desc: no decision reads the history}
          - {pkg: spillway.sh/spillway/scaler/internal/history, desc: no decision reads the history}
          - {pkg: spillway.sh/spillway/scaler/internal/plan, desc: imports run downwards}
        history:
          files: ["**/scaler/internal/history/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/, desc: the stored format must not change with the scaler's types}
        historyreport:
          files: ["**/scaler/internal/historyreport/*.go"]
          deny:
          - {pkg: github.com/aws, desc: the report needs only a kubeconfig}
          - {pkg: spillway.sh/spillway/scaler/internal/aws, desc: the report needs only a kubeconfig}
          - {pkg: spillway.sh/spillway/scaler/internal/accounting, desc: the report reads only what is stored}
          - {pkg: spillway.sh/spillway/scaler/internal/plan, desc: the report reads only what is stored}
        decisions:
          files: ["**/scaler/internal/{accounting,release,scaleup,relief,interruption,scaledown,protection,report,placement,eviction,usage,profile,inventory,nodegroup,step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/internal/release, desc: only plan calls it}
          - {pkg: spillway.sh/spillway/scaler/internal/scaleup, desc: only plan calls it}
          - {pkg: spillway.sh/spillway/scaler/internal/relief, desc: only plan calls it}
          - {pkg: spillway.sh/spillway/scaler/internal/interruption, desc: only plan calls it}
          - {pkg: spillway.sh/spillway/scaler/internal/scaledown, desc: only plan calls it}
          - {pkg: spillway.sh/spillway/scaler/internal/protection, desc: only plan calls it}
          - {pkg: spillway.sh/spillway/scaler/internal/report, desc: only plan calls it}
        model:
          files: ["**/scaler/internal/{placement,eviction,usage,profile,inventory,nodegroup,step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/internal/placement, desc: imports run downwards}
          - {pkg: spillway.sh/spillway/scaler/internal/eviction, desc: imports run downwards}
        usage:
          files: ["**/scaler/internal/{usage,profile,inventory,nodegroup,step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/internal/usage, desc: imports run downwards}
        inventory:
          files: ["**/scaler/internal/{inventory,nodegroup,step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/internal/inventory, desc: imports run downwards}
        nodegroup:
          files: ["**/scaler/internal/{nodegroup,step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/internal/nodegroup, desc: imports run downwards}
        step:
          files: ["**/scaler/internal/{step,fit,snapshot,cloud,compat,config}/*.go"]
          deny:
          - {pkg: spillway.sh/spillway/scaler/internal/step, desc: imports run downwards}
        ports:
          files: ["**/scaler/internal/{loop,act}/*.go"]
          deny:
          - {pkg: github.com/aws, desc: the loop and the actor take ports}
          - {pkg: spillway.sh/spillway/scaler/internal/aws, desc: the loop and the actor take ports}
          - {pkg: spillway.sh/spillway/scaler/internal/historyreport, desc: the loop and the actor take ports}
          - {pkg: spillway.sh/spillway/scaler/internal/kube, desc: the loop and the actor take ports}
          - {pkg: spillway.sh/spillway/scaler/internal/sim, desc: the loop and the actor take ports}
    errcheck:
      exclude-functions:
      - fmt.Fprint
      - fmt.Fprintf
      - fmt.Fprintln
      - (io.ReadCloser).Close
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 60
      statements: 45
    gocognit:
      min-complexity: 25
    nolintlint:
      allow-unused: true # With a warm cache, it now and then calls a needed directive unused.
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
    - path: _test\.go$ # A table of cases is long, and a failed type assertion fails the test.
      linters: [funlen, gocognit, forcetypeassert, unparam]
    - path: ^internal/reason/ # The comments are the manual's entries, "Name: what happened".
      linters: [revive]
      text: comment on exported const

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [spillway.sh/spillway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
