version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - gosec
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
    gosec:
      excludes:
        - G104 # errcheck reports these
        - G115 # flags every integer conversion
        - G204 # starting programs is the job of the runner and the local stack
        - G304 # as reading the files that a user names is the CLI's
    misspell:
      ignore-rules: [cancelled]
    testifylint:
      disable: [require-error] # it cannot tell a goroutine, which must not use require
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/werkbank-dev/werkbank]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
