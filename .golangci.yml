version: "2"
run:
  build-tags: [acceptance]
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.(Chmod|Chown|Chtimes|CopyFS|Create|CreateTemp|DirFS|Lchown|Link|Lstat|Mkdir|MkdirAll|MkdirTemp|Open|OpenFile|OpenInRoot|OpenRoot|ReadDir|ReadFile|Readlink|Remove|RemoveAll|Rename|Stat|Symlink|Truncate|WriteFile)|filepath\.(Glob|Walk|WalkDir))$
          msg: a plain path follows the symlinks that a sandbox plants; use safefs
        - pattern: ^exec\.(Command|CommandContext|LookPath)$
          msg: the PATH may lead to what a sandbox wrote; use hostprogram
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # Closing these cannot lose a write.
        - (io.ReadCloser).Close
        - (io/fs.File).Close
        - (*os.Root).Close
        - (net.Listener).Close
  exclusions:
    rules:
      - linters: [forbidigo]
        path: _test\.go$
      # These packages handle the folders that a sandbox writes.
      - linters: [forbidigo]
        text: use safefs
        path-except: (^|/)(worktree|internal/(sandbox|record|plan|saved|run|review|status|access|watch|files|snapshot|git|agents|githttp|mcpserver))/
      # These start the user's own command, or foundry itself.
      - linters: [forbidigo]
        text: use hostprogram
        path: (^|/)internal/(hostprogram/|run/host\.go|confine/job/|gatewayd/start\.go)
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
