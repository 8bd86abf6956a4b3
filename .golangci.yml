version: "2"
run:
  build-tags: [acceptance]
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - lll
    - misspell
    - nilerr
    - revive
    - unconvert
  settings:
    depguard:
      # Imports point down. Each rule is a row of the table in docs/architecture.md: only the
      # folders of higher rows, which it leaves out, may import that row's packages.
      rules:
        commands:
          files:
            - $all
            - "!$test"
            - "!**/cmd/*/*.go"
          deny: [{pkg: foundry/commands$}]
        ui:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands}/*.go"
          deny: [{pkg: foundry/internal/ui$}]
        front-ends:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui}/*.go"
          deny:
            - pkg: foundry/internal/mcpserver$
            - pkg: foundry/internal/doctor$
            - pkg: foundry/internal/watch$
            - pkg: foundry/internal/confine$
            - pkg: foundry/internal/editor$
            - pkg: foundry/internal/sshserver$
            - pkg: foundry/internal/preset$
            - pkg: foundry/internal/scaffold$
            - pkg: foundry/internal/terminal$
        review:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal}/*.go"
          deny: [{pkg: foundry/internal/review$}]
        run:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review}/*.go"
          deny: [{pkg: foundry/internal/run$}, {pkg: foundry/internal/transfer$}, {pkg: foundry/internal/notify$}]
        approvals:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify}/*.go"
          deny: [{pkg: foundry/internal/approvals$}, {pkg: foundry/internal/status$}]
        access:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/status/*.go"
          deny: [{pkg: foundry/internal/access$}]
        sandbox:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access}/*.go"
          deny: [{pkg: foundry/internal/sandbox$}]
        plan:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox}/*.go"
          deny: [{pkg: foundry/internal/plan$}, {pkg: foundry/internal/saved$}]
        record:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox,plan,saved}/*.go"
          deny: [{pkg: foundry/internal/record$}]
        files:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox,plan,saved,record}/*.go"
          deny:
            - pkg: foundry/compose$
            - pkg: foundry/internal/kube$
            - pkg: foundry/internal/files$
            - pkg: foundry/internal/image$
            - pkg: foundry/internal/toolchain$
            - pkg: foundry/internal/install$
            - pkg: foundry/internal/agents$
            - pkg: foundry/internal/project$
            - pkg: foundry/internal/gatewayd$
            - pkg: foundry/internal/confine/srtsettings$
        config:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox,plan,saved,record,compose,kube,files,install,image,toolchain,agents,project,gatewayd}/*.go"
            - "!**/srtsettings/*.go"
          deny:
            - pkg: foundry/internal/config$
            - pkg: foundry/internal/githttp$
            - pkg: foundry/internal/project/devcontainer$
            - pkg: foundry/internal/project/services$
        gateway:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox,plan,saved,record,compose,kube,files,install,image,toolchain,agents,project,gatewayd}/*.go"
            - "!**/{srtsettings,config,githttp,devcontainer,services}/*.go"
          deny:
            - pkg: foundry/network/gateway$
            - pkg: foundry/worktree/push$
            - pkg: foundry/worktree/merge$
            - pkg: foundry/worktree/update$
            - pkg: foundry/internal/image/features$
            - pkg: foundry/internal/image/imagebuild$
            - pkg: foundry/internal/image/registries$
        diff:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox,plan,saved,record,compose,kube,files,install,image,toolchain,agents,project,gatewayd}/*.go"
            - "!**/{srtsettings,config,githttp,devcontainer,services,gateway,push,merge,update,imagebuild,registries}/*.go"
            - "!**/features/*.go"
          deny:
            - pkg: foundry/worktree/diff$
            - pkg: foundry/internal/image/oci$
            - pkg: foundry/internal/project/fileset$
            - pkg: foundry/internal/pullrequest$
            - pkg: foundry/internal/redact$
            - pkg: foundry/internal/toolchain/versions$
        worktree:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox,plan,saved,record,compose,kube,files,install,image,toolchain,agents,project,gatewayd}/*.go"
            - "!**/{srtsettings,config,githttp,devcontainer,services,gateway,push,merge,update,imagebuild,registries}/*.go"
            - "!**/{features,oci,diff,fileset,redact,pullrequest,worktreetest,backendtest}/*.go"
          deny:
            - pkg: foundry/worktree$
            - pkg: foundry/internal/backend$
            - pkg: foundry/internal/guest/guestbin$
        guest:
          files:
            - $all
            - "!$test"
            - "!**/{cmd/*,commands,ui,mcpserver,doctor,watch,confine,editor,sshserver,preset,scaffold,terminal,review,run,transfer,notify,approvals}/*.go"
            - "!**/{status,access,sandbox,plan,saved,record,compose,kube,files,install,image,toolchain,agents,project,gatewayd}/*.go"
            - "!**/{srtsettings,config,githttp,devcontainer,services,gateway,push,merge,update,imagebuild,registries}/*.go"
            - "!**/{features,oci,diff,fileset,redact,pullrequest,worktree,backend,guestbin}/*.go"
          deny:
            - pkg: foundry/internal/guest$
            - pkg: foundry/credentials$
            - pkg: foundry/templates$
        docker:
          files: [$all, "!$test", "!**/compose/*.go"]
          deny: [{pkg: github.com/docker/docker/client, desc: go through internal/backend}]
        back-ends:
          files: [$all, "!$test", "!**/commands/backend.go"]
          deny:
            - {pkg: foundry/compose, desc: go through internal/backend}
            - {pkg: foundry/internal/kube, desc: go through internal/backend}
        kubernetes:
          files: [$all, "!$test", "!**/kube/*.go"]
          deny: [{pkg: k8s.io, desc: go through internal/backend}]
        command-line:
          files: [$all, "!**/commands/*.go"]
          deny: [{pkg: github.com/urfave/cli, desc: only commands parses the command line}]
        host-programs:
          deny: [{pkg: charm.land/lipgloss, desc: "its initialiser runs tmux from the PATH, past hostprogram"}]
    lll:
      line-length: 120
      tab-width: 4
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
        path: _test\.go$|(worktree|backend)test/
      # These packages handle the folders that a sandbox writes.
      - linters: [forbidigo]
        text: use safefs
        path-except: (^|/)(worktree|internal/(sandbox|record|plan|saved|run|review|transfer|status|access|watch|files|snapshot|git|gitindex|agents|githttp|mcpserver))/
      # These start the user's own command, or foundry itself.
      - linters: [forbidigo]
        text: use hostprogram
        path: (^|/)internal/(hostprogram/|run/host\.go|confine/job/|gatewayd/start\.go)
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
