version: "2"
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    # Imports point downwards only. docs/architecture.md has the map.
    depguard:
      rules:
        # Only the command joins the front ends, and only they parse options.
        below-the-front-ends:
          files: ["$all", "!**/cmd/**", "!**/internal/live/**", "!**/internal/batch/**", "!**/internal/python/**", "!**/internal/bench/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/live
            - pkg: github.com/sluice-xray/sluice/internal/batch
            - pkg: github.com/sluice-xray/sluice/internal/python
            - pkg: github.com/sluice-xray/sluice/internal/bench
            - pkg: github.com/alecthomas/kong
        # The front ends stand side by side, but the benchmarks measure live.
        front-ends:
          files: ["**/internal/live/**", "**/internal/bench/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/python
            - pkg: github.com/sluice-xray/sluice/internal/batch
        front-ends-but-live:
          files: ["**/internal/batch/**", "**/internal/python/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/live
            - pkg: github.com/sluice-xray/sluice/internal/bench
        # The library knows nothing of jobs.
        below-the-jobs:
          files: ["$all", "!**/cmd/**", "!**/internal/live/**", "!**/internal/batch/**", "!**/internal/python/**", "!**/internal/bench/**", "!**/internal/job/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/job
        # It draws no pages either.
        below-the-pages:
          files: ["$all", "!**/cmd/**", "!**/internal/live/**", "!**/internal/batch/**", "!**/internal/python/**", "!**/internal/bench/**", "!**/internal/job/**", "!**/internal/report/**", "!**/internal/sim/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/report
        # A stage knows nothing of files.
        stages:
          files: ["**/calib/*.go", "**/cluster/*.go", "**/energy/*.go", "**/eta/*.go", "**/events/*.go", "**/filter/*.go", "**/fit/*.go", "**/group/*.go", "**/hist/*.go", "**/profile/*.go", "**/region/*.go", "**/sum/*.go", "**/pedestal/*.go", "**/photon/*.go", "**/internal/kernel/**", "**/internal/engine/**", "**/internal/base/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/format
        # A format knows nothing of devices.
        formats:
          files: ["**/format/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/kernel
            - pkg: github.com/sluice-xray/sluice/internal/engine/cuda
            - pkg: github.com/sluice-xray/sluice/internal/engine/offload
            - pkg: github.com/sluice-xray/sluice/internal/engine/pipeline
            - pkg: github.com/sluice-xray/sluice/internal/engine/wire
        # Kernels and the engine lie below the stages.
        below-the-library:
          files: ["**/internal/kernel/**", "**/internal/engine/**", "**/internal/base/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/calib
            - pkg: github.com/sluice-xray/sluice/cluster
            - pkg: github.com/sluice-xray/sluice/energy
            - pkg: github.com/sluice-xray/sluice/eta
            - pkg: github.com/sluice-xray/sluice/events
            - pkg: github.com/sluice-xray/sluice/filter
            - pkg: github.com/sluice-xray/sluice/fit
            - pkg: github.com/sluice-xray/sluice/hist
            - pkg: github.com/sluice-xray/sluice/pedestal
            - pkg: github.com/sluice-xray/sluice/profile
            - pkg: github.com/sluice-xray/sluice/sum
            - pkg: github.com/sluice-xray/sluice/synth
            - pkg: github.com/sluice-xray/sluice/sim
        # The engine runs any kernel.
        below-the-kernels:
          files: ["**/internal/engine/**", "**/internal/base/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/kernel
        # The base knows nothing of frames.
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/engine
            - pkg: github.com/sluice-xray/sluice/internal/format
            - pkg: github.com/sluice-xray/sluice/frame
            - pkg: github.com/sluice-xray/sluice/compute
            - pkg: github.com/sluice-xray/sluice/timeline
        # Only tests use their helpers.
        tests:
          files: ["$all", "!**/internal/testenv/**", "!$test"]
          deny:
            - pkg: github.com/sluice-xray/sluice/internal/testenv
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Kong takes one such tag for each variable.
      - linters: [staticcheck]
        text: duplicate struct tag "set"
formatters:
  enable:
    - gofmt
