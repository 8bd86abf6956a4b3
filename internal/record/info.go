package record

import (
	"fmt"
	"maps"
	"time"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/toolchain"
	"foundry/network"
)

// Status is a sandbox's condition in one word.
type Status string

// The statuses.
const (
	Running  Status = "running"
	Stopped  Status = "stopped"
	Degraded Status = "degraded" // it runs, but has no gateway and so no network
	Broken   Status = "broken"   // its state is damaged, or its container or files are gone
	Unknown  Status = "unknown"  // its engine doesn't answer
	Planned  Status = "planned"  // in a dry run only
)

// Info is a sandbox as commands report it. Its JSON is a contract.
type Info struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Status      Status            `json:"status"`
	Repo        string            `json:"repo"`
	Branch      string            `json:"branch"`
	Base        string            `json:"base"`
	Worktree    string            `json:"worktree"`
	HostBranch  string            `json:"host_branch"`
	Workdir     string            `json:"workdir"`
	ComposeFile string            `json:"compose_file"`
	Container   string            `json:"container"`
	Engine      string            `json:"engine"`
	Image       string            `json:"image"`
	Root        config.Root       `json:"root"`
	Files       config.Files      `json:"files"`
	Subnet      string            `json:"subnet"`
	NetworkMode network.Mode      `json:"network_mode"`
	GatewayPID  int               `json:"gateway_pid"`
	Credentials []string          `json:"credentials"`
	Labels      map[string]string `json:"labels"`
	CreatedAt   time.Time         `json:"created_at"`
	LastUsedAt  time.Time         `json:"last_used_at"`
	// CredentialsExposed marks a sandbox made with --no-isolate-credentials.
	CredentialsExposed bool `json:"credentials_exposed"`
	// RemoteGateway is set for one made with --gateway remote. GatewayPID is then that of this machine's link to it.
	RemoteGateway *RemoteGatewayInfo `json:"remote_gateway,omitempty"`
	// Runtime is set for a sandbox that was made with the setting of that name.
	Runtime string `json:"runtime,omitempty"`
	// Tools are those that the repository and the config ask for.
	Tools []toolchain.Tool `json:"tools,omitempty"`
	// AgentVersions has the version of each agent that is pinned to one.
	AgentVersions map[string]string `json:"agent_versions,omitempty"`
	// Untrusted and UncommittedSettings are what the sandbox was made without.
	Untrusted           config.Request `json:"untrusted"`
	UncommittedSettings []string       `json:"uncommitted_settings"`
	// Agent is set by list and status. Elsewhere its state may be none although there is one.
	Agent Agent `json:"agent"`
	// Work is set by list and status, if the sandbox's git can tell.
	Work *Work `json:"work,omitempty"`
	// Problems say why the status isn't running or stopped, and what else needs the user.
	Problems []Problem `json:"problems"`
}

// Problem is something wrong with a sandbox, and the way out.
type Problem struct {
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// AddProblem notes what is wrong, and the status that results.
func (i *Info) AddProblem(status Status, err error) {
	i.Status = status
	i.Problems = append(i.Problems, Problem{err.Error(), fault.HintOf(err)})
}

// Describe returns what the record alone can tell.
func (box *Sandbox) Describe(status Status) Info {
	info := Info{
		ID: box.ID, Name: box.Name, Status: status, Repo: box.Source.Location, Branch: box.Branch, Base: box.Base,
		Worktree: box.Checkout().Dir(), HostBranch: box.Checkout().HostBranch(), Workdir: box.Workdir(),
		ComposeFile: box.Path(ComposeFile), Image: box.Settings.Image, NetworkMode: box.Settings.Gateway.Mode,
		Credentials: []string{}, Labels: map[string]string{}, Problems: []Problem{},
		CredentialsExposed: box.Settings.Gateway.ExposeCredentials,
		CreatedAt:          box.CreatedAt.Truncate(time.Millisecond),
		LastUsedAt:         box.LastUsed().Truncate(time.Millisecond),
	}
	if info.Root = config.ReadOnlyRoot; box.Settings.WritableRoot {
		info.Root = config.WritableRoot
	}
	if info.Files = config.SharedFiles; box.InVolumes() {
		info.Files, info.Worktree = config.VolumeFiles, ""
	}
	if box.ID != "" {
		info.Container = string(box.Container())
	}
	if box.Subnet.IsValid() {
		info.Subnet = box.Subnet.String()
	}
	info.Agent = noAgent(box.CreatedAt)
	info.Untrusted = append(config.Request{}, box.Settings.Untrusted...)
	info.UncommittedSettings = append([]string{}, box.Settings.UncommittedFiles...)
	info.Engine, info.Runtime = box.Docker.Host, box.Settings.Runtime
	info.Tools, info.RemoteGateway = box.Settings.Tools, describeRemoteGateway(box)
	info.AgentVersions = box.Settings.AgentVersions
	maps.Copy(info.Labels, box.Settings.Labels)
	for _, grant := range box.Settings.Gateway.Grants {
		info.Credentials = append(info.Credentials, grant.Env)
	}
	return info
}

// Work sums up what a sandbox has done. Its JSON is a contract.
type Work struct {
	// Ahead counts HEAD's own commits, and Elsewhere the unpushed ones that only other branches have.
	Ahead     int `json:"ahead"`
	Elsewhere int `json:"elsewhere"`
	// Unpushed counts those of either kind that origin lacks.
	Unpushed    int  `json:"unpushed"`
	Uncommitted bool `json:"uncommitted"`
	Stashed     bool `json:"stashed"`

	// The host works these out, and Ahead, as a sandbox.Position. The others are as the sandbox's git reports them.
	Target    string `json:"target"`
	MergeBase string `json:"merge_base"`
	Behind    int    `json:"behind"`
	// Merged is about HEAD's commits alone. There may be other work besides.
	Merged   bool `json:"merged"`
	Rebasing bool `json:"rebasing"`
}

// Warnings names the work that is neither in HEAD nor in the files. w may be nil.
func (w *Work) Warnings(name string) (warnings []string) {
	if w != nil && w.Elsewhere > 0 {
		warnings = append(warnings, fmt.Sprintf("%s has unpushed commits on other branches, which are left out; "+
			"`foundry exec %[1]s -- git branch -v` lists them", name))
	}
	if w != nil && w.Stashed {
		warnings = append(warnings, name+" has stashed changes, which are left out")
	}
	return warnings
}
