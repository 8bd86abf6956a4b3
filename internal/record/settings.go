package record

import (
	"net/netip"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/gatewayd"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/project"
	"foundry/internal/project/services"
	"foundry/internal/signing"
	"foundry/internal/toolchain"
	"foundry/worktree"
	"foundry/worktree/push"
)

// HostGetenv is the host's environment with the proxy, CA files and ssh agent that the sandbox was made with.
func (box *Sandbox) HostGetenv(name string) string {
	return gatewayd.HostGetenv(box.Settings.Gateway, box.Host.Getenv)(name)
}

// Settings is what a sandbox was made with, and is started and restored with.
type Settings struct {
	Image    string            `json:"image"`
	ImageID  string            `json:"image_id"`
	Env      map[string]string `json:"env"`
	Labels   map[string]string `json:"labels"`
	Mounts   []hostpath.Mount  `json:"mounts"`
	Workdir  string            `json:"workdir"`
	Memory   int64             `json:"memory"`
	CPUs     float64           `json:"cpus"`
	PIDs     int64             `json:"pids"`
	Pool     netip.Prefix      `json:"pool"`
	Identity worktree.Identity `json:"identity"`
	Gateway  gatewayd.Settings `json:"gateway"`
	Project  project.Setup     `json:"needs,omitzero"`
	Git      GitSettings       `json:"git"`

	// Tools are those that the repository and the config ask for, as far as they could be had.
	Tools []toolchain.Tool `json:"tools,omitempty"`
	// ImageFlag is the value of --image: an image that the user has chosen, and that may run the tools' installer.
	ImageFlag string `json:"image_flag,omitempty"`
	// TimeZone is the host's, as a value of TZ. It is empty for UTC, and where the image states its own.
	TimeZone string `json:"time_zone,omitempty"`
	// WritableRoot says that the sandbox may change the files of its image.
	WritableRoot bool `json:"writable_root,omitempty"`
	// AgentVersions has the version of each agent that is pinned to one.
	AgentVersions map[string]string `json:"agent_versions,omitempty"`

	// PackageFolders are those below the repository's top whose settings apply, the outermost first.
	PackageFolders []string `json:"package_folders,omitempty"`
	// Untrusted is what the repository asked for in vain. UncommittedFiles are the settings files whose changes in
	// the user's checkout were not read.
	Untrusted        config.Request `json:"untrusted,omitempty"`
	UncommittedFiles []string       `json:"uncommitted_files,omitempty"`

	// Runtime is the engine's runtime for its containers, or "" for the usual one.
	Runtime string `json:"runtime,omitempty"`
	// Accept is what the user lets the engine leave out.
	Accept []backend.Weakness `json:"accept,omitempty"`

	// RemoteGateway is zero for a gateway on the user's machine.
	RemoteGateway RemoteGateway `json:"remote_gateway,omitzero"`

	// Install is zero for a sandbox into which foundry installs nothing.
	Install InstallSettings `json:"install,omitzero"`
	// DangerousMounts records --allow-dangerous-mount, for the checks at each start.
	DangerousMounts bool `json:"dangerous_mounts,omitempty"`
}

// InstallSettings say how a sandbox gets its project's dependencies.
type InstallSettings struct {
	// Auto runs what the lock files call for. Otherwise Commands run.
	Auto     bool     `json:"auto,omitempty"`
	Commands []string `json:"commands,omitempty"`
	// Inputs are globs of further files that the result depends on.
	Inputs []string `json:"inputs,omitempty"`
	// Variables name those of Settings.Env that a cached install is made with.
	Variables []string `json:"variables,omitempty"`
	// Uncached says that the sandbox has settings for its package tools which a cached install may not see.
	Uncached bool `json:"uncached,omitempty"`
}

// GitSettings say what a sandbox's git may fetch and push.
type GitSettings struct {
	Push push.Policy `json:"push"`
	Read []string    `json:"read,omitempty"`
	// Submodules are those that were filled when the sandbox was made.
	Submodules []worktree.Source `json:"submodules,omitempty"`
	Timeout    config.Duration   `json:"timeout"`
	// Signing is zero unless the gateway signs the sandbox's commits and tags.
	Signing signing.Key `json:"signing,omitzero"`
}

// AllowedRepos are the repositories that the sandbox's git may fetch.
func AllowedRepos(box *Sandbox) worktree.AllowedRepos {
	settings := box.Settings.Git
	return worktree.AllowedRepos{Origin: box.Source, Submodules: settings.Submodules, Read: settings.Read}
}

// GitTransfer is how git on the host reaches remotes for the sandbox.
func GitTransfer(box *Sandbox) git.Transfer {
	silence := time.Duration(box.Settings.Git.Timeout)
	return git.Transfer{Silence: silence, Prompt: box.Host.Prompt, Report: box.Host.Report}
}

// Pusher pushes to the Origin of source.
func Pusher(box *Sandbox, source worktree.Source) push.Pusher {
	remote := push.NewRemote(box.Checkout(), source, GitTransfer(box))
	return push.Pusher{
		Origin: remote, Policy: box.Settings.Git.Push, Branch: box.Branch, Target: box.Target, Base: box.Base,
	}
}

// HasVolumes reports whether the sandbox keeps data on the engine's disk, which the trash doesn't.
func (s Settings) HasVolumes() bool {
	needs := s.Project
	return len(needs.Volumes) > 0 ||
		slices.ContainsFunc(needs.Services, func(s services.Service) bool { return len(s.Volumes) > 0 })
}
