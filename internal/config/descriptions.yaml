# One sentence for each key and section, for editors and for the table in docs/configuration.md.

image: The image that sandboxes run. If unset, foundry builds its default image.

build: How the default image is built.
build.base_image: The image that the default image is built on.
build.network: The Docker network that builds use, such as host.

env: Environment variables to set in the sandbox. Values are taken as written.
mounts: Host paths to mount, each written as SOURCE:TARGET, optionally followed by :ro or :rw.
copies: Host paths to copy into the sandbox, each written as SOURCE or SOURCE:TARGET.
include: Globs for ignored files, such as .env, to copy from your checkout into the sandbox.
workdir: The folder that commands start in, relative to the workspace.
root: >-
  Whether a new sandbox may change its image's files, as `sudo apt-get install` does: writable or read-only.
files: >-
  Where a new sandbox keeps its files: shared, in folders on this machine, or volume, in the engine's volumes. Unset,
  it is shared if the engine can see this machine's folders.

resources: Limits on each sandbox.
resources.memory: The most memory that a sandbox may use. 0 is no limit.
resources.cpus: The most CPUs that a sandbox may use. 0 is no limit.
resources.pids: The most processes and threads in a sandbox. 0 is no limit.

runtime: The engine's runtime for new sandboxes and their services, such as runsc for gVisor. Unset, it is the usual one.
engine: What you know about your container engine.
engine.accept: What the engine may leave out, instead of being refused. Each item is seccomp, swap or warnings.

backend: What runs new sandboxes, docker or kubernetes. A sandbox stays where it was made.
kubernetes: Where and how new sandboxes run on a cluster.
kubernetes.context: The context of your kubeconfig. Unset, it is the current one.
kubernetes.namespace: The namespace, which must exist. Unset, it is the context's.
kubernetes.storage_class: The storage class of each sandbox's claim. Unset, it is the cluster's default.
kubernetes.storage: The size of each sandbox's claim, which holds its workspace, home, tools and services' data.
kubernetes.registry: Where foundry pushes the images that it builds for a cluster. The nodes must be able to pull there.
kubernetes.init_image: An image that you trust, with sh, sleep and tar. It takes foundry's files into each pod.
kubernetes.arch: The CPU of the nodes to use, amd64 or arm64.
kubernetes.start_timeout: How long a pod may wait for a node, a volume or an image.

tools: Tools and their versions, beside those that the repository's own files name. The version none leaves one out.
packages: System packages to add to the image, each NAME or NAME=VERSION.
setup: Shell commands that run in a new or rebuilt sandbox, in order.
install: "How dependencies are installed: auto for what the lock files call for, none, or a list of shell commands."
install_inputs: Globs of further files whose change makes foundry install again.
cache: How much prune leaves of the cached installs and tools.
cache.keep: How long prune leaves a cached install, a tool or a cache of foundry run that nothing has used.
cache.max_size: How much room prune leaves to all the caches together, or 0 for no limit.
volumes: Folders to keep in Docker volumes instead of on the host, such as node_modules.
services: Containers that run beside the sandbox, each written as in a compose file.

network: What a sandbox may reach.
network.mode: >-
  What a sandbox can reach: limited, host-only or none.
network.allow: Hosts that a sandbox may reach.
network.deny: Hosts that a sandbox may not reach. A deny rule always wins over an allow rule.
network.connect_to: Maps an allowed host to the HOST:PORT that the gateway connects to in its place.
network.pool: The IPv4 range from which each sandbox gets a /27 subnet.

gateway: The pod of a sandbox that is made with `--gateway remote`.
gateway.image: The image of that pod, which needs git. It can read the credentials, so choose one that you trust.
gateway.secret: A Kubernetes Secret that the pod takes its credentials from. With one, your machine sends none.
gateway.keys: The keys of that Secret, each named as its credential's variable, such as ANTHROPIC_API_KEY.

credentials: Secrets that the gateway adds to requests. The sandbox holds placeholders.

github: What a sandbox may do through GitHub's API.
github.token: >-
  Where GitHub's token comes from: env (GH_TOKEN or GITHUB_TOKEN), gh (the login of the gh command) or none.
github.allow_pr: Whether a sandbox may create and edit pull requests in its own repository.

budget: Limits on the use of credentials.
budget.max_tokens: The most model tokens that a sandbox may use in its life. 0 is no limit.
budget.requests_per_minute: The most requests a minute that may use any one credential. 0 is no limit.

agents: What the agents in a sandbox start with.
agents.bring_settings: >-
  Whether to copy your agents' instructions, settings, skills, commands and MCP servers for sandboxes and foundry run.
agents.versions: Which version of each agent a new sandbox runs. `latest` is the image's own, or else the newest fetched.
agents.versions.claude: The version of Claude Code, or `latest`.
agents.versions.codex: The version of Codex, or `latest`.
agents.versions.gemini: The version of Gemini CLI, or `latest`.
agents.versions.opencode: The version of OpenCode, or `latest`.

git: Transfers from and to git remotes, and signatures.
git.timeout: How long a git transfer may be silent before foundry gives up.
git.sign: Whether a sandbox's commits and tags are signed with your git's ssh or GPG key, which stays on the host.
git.read: Other repositories that a sandbox may fetch with your logins, as HOST/PATH patterns.
git.protected_branches: Branches that a sandbox may not push, in addition to the built-in ones.
git.unprotected_branches: Branches that lose their built-in protection.
git.protected_paths: Paths that a sandbox's pushes may not change, in addition to the built-in ones.
git.unprotected_paths: Paths that lose their built-in protection.
git.max_push_size: The largest push that a sandbox may make. 0 is no limit.

checkpoints: The checkpoints that are taken automatically.
checkpoints.every: How often a checkpoint is taken while files change. 0 means never.
checkpoints.keep: How many automatic checkpoints a sandbox keeps.

trash: Where destroyed sandboxes wait to be restored.
trash.keep: How long a destroyed sandbox can be restored.

notify: How foundry tells you that a sandbox needs you.
notify.desktop: Whether you get desktop notices. With auto, you get them only while foundry ui is open.
notify.command: A program, or a list of it and its arguments, that gets each event as JSON on stdin.

filesystem: What a command under foundry run may read and write.
filesystem.allow_write: Paths and globs that foundry run may write, in addition to the current folder.
filesystem.deny_write: Paths and globs that foundry run may not write. These win over allow_write.
filesystem.deny_read: Paths and globs that foundry run may not read, in addition to credential stores.
filesystem.allow_read: Exceptions to deny_read.

permissions: Rules in the spelling of Claude Code's permissions.
permissions.allow: Permissions to grant, such as WebFetch(domain:example.com), Edit(./src/**) or Bash(npm test).
permissions.ask: Permissions that need a person's answer, such as Bash(git push:*).
permissions.deny: Permissions to refuse, such as Read(~/.ssh).

seatbelt: What foundry run allows on macOS.
seatbelt.allow_trustd: >-
  Whether foundry run on macOS may ask the system to check certificates, as Go programs do. That service can fetch
  URLs outside the gateway.

commands: Rules for the commands that exec, run and MCP are given. The strictest match wins.
commands.prefix: The words that the command starts with.
commands.flags: >-
  Flags that the command must all have, in any order or grouping. A | stands between the spellings of one.
commands.decision: >-
  What happens to such a command: allow, prompt or forbid.
commands.reason: Why, for whoever is asked or refused.
commands.exact: Whether the prefix must be the whole command.
commands.approved: >-
  Set by the answer always: exactly this command needs no prompt.
commands.only_in: >-
  Set by the answer always: the repository, or the folder of foundry run, where the approval holds.

approval: When a person is asked about a command.
approval.policy: >-
  The default for --approval: never, on-failure, on-request or untrusted.
approval.unconfined: >-
  Whether a command may run unconfined on the host: prompt or forbid.
approval.unjudged: >-
  What happens to a command that the rules can't judge, such as `sh script.sh`: allow, prompt or forbid.

mcp: What foundry mcp offers to its client.
mcp.tools: >-
  Maps each MCP tool to its policy: allow, prompt or deny. The default is allow, or that of a tool that does as much.
