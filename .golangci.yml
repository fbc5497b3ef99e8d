version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - forbidigo
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      forbid:
        - pattern: ^os\.(Setenv|Unsetenv|Chdir|Getenv|LookupEnv|Environ|UserHomeDir)$
          msg: a profile is a value, and the process environment is read once, in main
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: (_test\.go|^cmd/|^bench/|test/)
        linters: [forbidigo]
formatters:
  enable:
    - gofmt
