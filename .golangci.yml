version: "2"
run:
  build-tags: [acceptance]
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gochecknoinits
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
  settings:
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
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
