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
        decisions:
          files: ["**/scaler/internal/fit/*.go", "**/scaler/internal/plan/*.go"]
          deny:
          - {pkg: github.com/aws, desc: decisions are pure functions}
          - {pkg: k8s.io/client-go, desc: decisions are pure functions}
          - {pkg: sigs.k8s.io/controller-runtime, desc: decisions are pure functions}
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
