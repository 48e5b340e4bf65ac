version: "2"

run:
  build-tags: [ray, soak, browser, prometheus]
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam

  exclusions:
    presets: [common-false-positives, std-error-handling]
    rules:
      # Only the pure folders are denied the clock.
      - {linters: [forbidigo], path-except: "^(resources|placementgroup|scheduler)/"}
      - {linters: [forbidigo], path: _test\.go$}

  settings:
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$
          msg: pure code is told the time
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: file-length-limit
          arguments: [{max: 500}]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
    depguard:
      rules:
        pure:
          list-mode: lax
          files:
            - ${base-path}/resources/**
            - ${base-path}/placementgroup/**
            - ${base-path}/scheduler/**
          deny:
            - {pkg: net, desc: pure code has no network}
            - {pkg: google.golang.org/grpc, desc: pure code has no network}
            - {pkg: google.golang.org/protobuf, desc: pure code has no protobuf}
            - {pkg: github.com/hashicorp, desc: pure code has no raft or store}
            - {pkg: context, desc: pure code never waits}
            - {pkg: sync, desc: pure code has no goroutines}
            - {pkg: golang.org/x/sync, desc: pure code has no goroutines}
            - {pkg: os/exec, desc: pure code starts no processes}
            - {pkg: crypto/rand, desc: pure code is deterministic}
        # Which of our folders each folder may import. The tests of gcs and raylet may use each other.
        resources:
          list-mode: lax
          files: ["${base-path}/resources/**"]
          allow:
            - github.com/raysched/raysched/resources
          deny:
            - {pkg: github.com/raysched/raysched, desc: "resources may not import this folder"}
        placementgroup:
          list-mode: lax
          files: ["${base-path}/placementgroup/**"]
          allow:
            - github.com/raysched/raysched/resources
            - github.com/raysched/raysched/placementgroup
          deny:
            - {pkg: github.com/raysched/raysched, desc: "placementgroup may not import this folder"}
        scheduler:
          list-mode: lax
          files: ["${base-path}/scheduler/**"]
          allow:
            - github.com/raysched/raysched/resources
            - github.com/raysched/raysched/placementgroup
            - github.com/raysched/raysched/scheduler
          deny:
            - {pkg: github.com/raysched/raysched, desc: "scheduler may not import this folder"}
        proto:
          list-mode: lax
          files: ["${base-path}/proto/**"]
          allow:
            - github.com/raysched/raysched/resources
            - github.com/raysched/raysched/proto
          deny:
            - {pkg: github.com/raysched/raysched, desc: "proto may not import this folder"}
        gcs:
          list-mode: lax
          files: ["${base-path}/gcs/**", "!$test"]
          allow:
            - github.com/raysched/raysched/resources
            - github.com/raysched/raysched/placementgroup
            - github.com/raysched/raysched/scheduler
            - github.com/raysched/raysched/proto
            - github.com/raysched/raysched/gcs
          deny:
            - {pkg: github.com/raysched/raysched, desc: "gcs may not import this folder"}
        raylet:
          list-mode: lax
          files: ["${base-path}/raylet/**", "!$test"]
          allow:
            - github.com/raysched/raysched/resources
            - github.com/raysched/raysched/proto
            - github.com/raysched/raysched/raylet
          deny:
            - {pkg: github.com/raysched/raysched, desc: "raylet may not import this folder"}
        integration:
          list-mode: lax
          files: ["${base-path}/integration/**"]
          allow:
            - github.com/raysched/raysched/resources
            - github.com/raysched/raysched/placementgroup
            - github.com/raysched/raysched/scheduler
            - github.com/raysched/raysched/proto
            - github.com/raysched/raysched/gcs
            - github.com/raysched/raysched/raylet
            - github.com/raysched/raysched/integration
          deny:
            - {pkg: github.com/raysched/raysched, desc: "integration may not import this folder"}
