package record

import (
	"context"
	"fmt"
	"sync"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/gatewayd"
	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/progress"
	"foundry/internal/project/devcontainer"
	"foundry/state"
)

// Host holds what all of one home's sandboxes share.
type Host struct {
	Home state.Home
	// Driver opens the back ends that sandboxes run on.
	Driver backend.Driver
	// FindBuilder returns the engine that builds images for a cluster.
	FindBuilder func(getenv func(string) string) (backend.Endpoint, error)
	Getenv      func(string) string
	Report      progress.Reporter
	// Prompt says that a person is there to answer git and ssh.
	Prompt bool

	// Programs reaches foundry's other programs.
	Programs Programs
	// Commands runs what the lifecycle runs for the user.
	Commands CommandRunner
	// Volumes reaches the files of a sandbox that is InVolumes, which takes a guest.
	Volumes func(*Sandbox) files.Engine

	enginesLock sync.Mutex
	engines     map[backend.Endpoint]*connection
	// parent, if set, has the connections.
	parent *Host
}

// WithReport returns a host that has a reporter of its own, and shares all else. What an engine says by itself still
// goes to the first one's.
func (host *Host) WithReport(report progress.Reporter) *Host {
	return &Host{
		Home: host.Home, Driver: host.Driver, Getenv: host.Getenv, Report: report, Prompt: host.Prompt,
		Programs: host.Programs, Commands: host.Commands, Volumes: host.Volumes, FindBuilder: host.FindBuilder,
		parent: host,
	}
}

// Programs is how the lifecycle finds the guest, and starts and ends gateway processes: the functions
// of packages guestbin and gatewayd. They are handed in, so that a test needs neither program.
type Programs struct {
	LocateGuest  func(ctx context.Context, arch, cacheDir string, compiling func()) (string, error)
	StartGateway func(context.Context, gatewayd.Launch) (pid int, err error)
	StopGateway  func(ctx context.Context, dir string) error
	GatewayReady func(ctx context.Context, dir string) (gatewayd.Status, error)
	GatewayAlive func(dir string) (pid int, alive bool)
}

// CodeOtherEngine is the code for an endpoint at which another engine answers now.
const CodeOtherEngine fault.Code = "engine_changed"

// EngineRef names the engine that a sandbox was made on.
type EngineRef struct {
	backend.Endpoint
	ID string `json:"id"`
}

// CurrentEngine connects to the engine that the docker command would use.
func (host *Host) CurrentEngine(ctx context.Context) (backend.Backend, error) {
	endpoint, err := host.Driver.Find(host.Getenv)
	if err != nil {
		return nil, err
	}
	return host.EngineAt(ctx, endpoint)
}

// ForgetEngines makes later calls connect afresh, and ask again which engine answers.
func (host *Host) ForgetEngines() {
	if host.parent != nil {
		host.parent.ForgetEngines()
	}
	host.enginesLock.Lock()
	defer host.enginesLock.Unlock()
	clear(host.engines)
}

// Engine connects to the sandbox's engine. What it finds there is the sandbox's,
// since names hold the id. What it doesn't find is gone only after VerifiedEngine.
func (box *Sandbox) Engine(ctx context.Context) (backend.Backend, error) {
	if box.Docker.Host == "" {
		return box.Host.CurrentEngine(ctx)
	}
	return box.Host.EngineAt(ctx, box.Docker.Endpoint)
}

// VerifiedEngine is Engine, but refuses another engine that answers at the same endpoint.
func (box *Sandbox) VerifiedEngine(ctx context.Context) (backend.Backend, error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return nil, err
	}
	if box.Docker.ID != "" && facts.ID != box.Docker.ID {
		const other = "%s was made on another %s engine than the one now at %s"
		return nil, fault.New(CodeOtherEngine, other, box.Name, box.Docker.Product(), box.Docker.Host).
			Hint("if that engine is gone for good, move over with "+
				"`foundry destroy --without-engine %[1]s && foundry restore %[1]s`", box.Name)
	}
	return engine, nil
}

// EngineFacts returns the facts of the VerifiedEngine.
func (box *Sandbox) EngineFacts(ctx context.Context) (backend.Facts, error) {
	engine, err := box.VerifiedEngine(ctx)
	if err != nil {
		return backend.Facts{}, err
	}
	return engine.Facts(ctx)
}

// UserConfig reads the settings that no repository has a say in.
func (host *Host) UserConfig() (config.Config, error) {
	layers, err := config.Load(host.Getenv, config.Repo{})
	if err != nil {
		return config.Config{}, err
	}
	result, err := layers.Resolve(false)
	return result.Config, err
}

// Transfer is how git reaches remotes under the given settings.
func (host *Host) Transfer(settings config.Config) git.Transfer {
	return git.Transfer{Silence: time.Duration(settings.Git.Timeout), Prompt: host.Prompt, Report: host.Report}
}

// CommandRunner takes a user's commands through the rules, the approvals and the audit log.
// It is handed in, since the package that does so builds on the lifecycle.
type CommandRunner interface {
	// Admit fails if the rules, or the person that they ask, refuse a command.
	Admit(ctx context.Context, box *Sandbox, settings config.Config, args []string) error
	// AdmitFollowUp is Admit for an agent's command that is to get a text.
	AdmitFollowUp(ctx context.Context, box *Sandbox, settings config.Config, args []string, text string) error
	// ResumeAgent brings back an interactive agent that has ended with its container, which may just have restarted.
	ResumeAgent(ctx context.Context, box *Sandbox, restarted bool) error
	// SetUp runs one of a project's set-up commands, and fails if that does.
	SetUp(ctx context.Context, box *Sandbox, settings config.Config, command devcontainer.Command) error
}

const (
	// CommandTimeout bounds foundry's own commands inside, which a sandbox could make hang.
	CommandTimeout = 2 * time.Minute
	// CheckTimeout bounds those that only take a quick look.
	CheckTimeout = 20 * time.Second
)

// AnswerWithin gives the sandbox a deadline, whose error wraps guest.ErrNoAnswer.
func AnswerWithin(ctx context.Context, box *Sandbox, limit time.Duration) (context.Context, context.CancelFunc) {
	if box.Stopped {
		limit += box.Docker.Cluster.StartTimeout // for the pod of the helper that answers
	}
	overdue := fmt.Errorf("%s %w within %s", box.Name, guest.ErrNoAnswer, limit)
	return context.WithTimeoutCause(ctx, limit, overdue)
}
