package plan

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/project"
	"foundry/internal/record"
	"foundry/network"
	"foundry/state"
)

// Request is what the user asks of a new sandbox. What is empty comes from the config.
type Request struct {
	Repo   string `json:"repo"`
	Branch string `json:"branch,omitempty"`
	From   string `json:"from,omitempty"`
	Name   string `json:"name,omitempty"`

	Image   string       `json:"image,omitempty"`
	Network network.Mode `json:"network,omitempty"`
	Allow   []string     `json:"allow,omitempty"`
	Ports   []string     `json:"ports,omitempty"`
	Mounts  []string     `json:"mounts,omitempty"`
	Copies  []string     `json:"copies,omitempty"`
	Env     []string     `json:"env,omitempty"`    // NAME=VALUE, or NAME for the host's value
	Labels  []string     `json:"labels,omitempty"` // KEY=VALUE, or KEY
	Workdir string       `json:"workdir,omitempty"`
	Memory  *config.Size `json:"memory,omitempty"`
	CPUs    *float64     `json:"cpus,omitempty"`

	AllowDangerousMount bool `json:"allow_dangerous_mount,omitempty"`
	Dirty               bool `json:"dirty,omitempty"`
	Sparse              bool `json:"sparse,omitempty"`
	NoSubmodules        bool `json:"no_submodules,omitempty"`

	AllowPR bool `json:"allow_pr,omitempty"`
	// MaxTokens is nil for the config's budget, and zero for none.
	MaxTokens *int64 `json:"max_tokens,omitempty"`
	WithSSH   bool   `json:"with_ssh,omitempty"`
	// NoIsolateCredentials gives commands the real values in place of placeholders.
	NoIsolateCredentials bool `json:"no_isolate_credentials,omitempty"`

	project.Options
	// Command is what the session will run. It has to pass the rules before anything is made.
	Command []string `json:"-"`
	// Trust grants what the repository's files ask for.
	Trust bool `json:"-"`
}

func (r Request) check() error {
	const leastMemory = 6 << 20 // Docker's own floor
	if r.Name != "" {
		if err := record.CheckName(r.Name); err != nil {
			return err
		}
	}
	if r.Branch != "" {
		if err := git.CheckBranch(r.Branch); err != nil {
			return err
		}
	}
	if _, err := gatewayd.ParsePorts(r.Ports); err != nil {
		return err
	}
	switch {
	case strings.HasPrefix(r.From, "-"):
		return fault.New(fault.Usage, "%q is not a branch, tag or commit", r.From).
			Hint("a revision doesn't begin with a dash")
	case r.Memory != nil && *r.Memory != 0 && *r.Memory < leastMemory:
		return fault.New(fault.Usage, "a memory limit of %s is too small", *r.Memory).
			Hint("give it with a unit, as in --memory 4g")
	case r.CPUs != nil && *r.CPUs != 0 && !(*r.CPUs >= 0.01 && *r.CPUs <= 1024):
		return fault.New(fault.Usage, "%v is not a number of CPUs", *r.CPUs).
			Hint("give 0.01 or more, as in --cpus 1.5, or 0 for no limit")
	}
	return nil
}

// settings lays the request over the config. It checks all that needs neither
// the repository nor the image.
func (r Request) settings(box *record.Sandbox, cfg config.Config) (record.Settings, []hostpath.CopySpec, error) {
	s := record.Settings{
		Image:  cmp.Or(r.Image, cfg.Image),
		Memory: int64(*cmp.Or(r.Memory, &cfg.Resources.Memory)),
		CPUs:   *cmp.Or(r.CPUs, &cfg.Resources.CPUs),
		PIDs:   cfg.Resources.PIDs,
		Pool:   cfg.Network.Pool.Prefix,
		Git:    gitSettings(cfg.Git),

		DangerousMounts: r.AllowDangerousMount,
	}
	var err error
	if s.Gateway, err = r.gatewaySettings(box.Host, cfg); err != nil {
		return s, nil, err
	}
	if s.Env, err = r.variables(cfg); err != nil {
		return s, nil, err
	}
	if s.Labels, err = ParseLabels(r.Labels); err != nil {
		return s, nil, err
	}
	if s.Workdir, err = relativeWorkdir(cmp.Or(r.Workdir, cfg.Workdir)); err != nil {
		return s, nil, err
	}
	var copies []hostpath.CopySpec
	s.Mounts, copies, err = r.hostPaths(box, cfg)
	return s, copies, err
}

func (r Request) variables(cfg config.Config) (config.Variables, error) {
	variables := config.Variables{}
	maps.Copy(variables, cfg.Env)
	given, err := ParseVariables(r.Env)
	maps.Copy(variables, given)
	return variables, err
}

// ParseVariables reads --env flags: NAME=VALUE, or NAME for the host's value.
func ParseVariables(entries []string) (config.Variables, error) {
	variables := config.Variables{}
	for _, entry := range entries {
		name, value, given := strings.Cut(entry, "=")
		// The entry may be a secret that was pasted without its name, so it isn't quoted.
		if (config.Variables{name: value}).Validate() != nil {
			return nil, fault.New(fault.Usage, "an --env does not begin with a valid name").
				Hint("write --env NAME=VALUE, with letters, digits and underscores in the name")
		}
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, fault.New(fault.Usage, "--env %s has no value, and the host has no such variable", name).
					Hint("write --env %s=VALUE", name)
			}
		}
		variables[name] = value
	}
	return variables, nil
}

// ParseLabels reads --label flags: KEY=VALUE, or KEY for an empty value.
func ParseLabels(entries []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		if key == "" || strings.ContainsFunc(key, func(c rune) bool { return c <= ' ' }) {
			return nil, fault.New(fault.Usage, "%q is not a label", entry).
				Hint("write --label KEY=VALUE, with no space in the key")
		}
		labels[key] = value
	}
	return labels, nil
}

// relativeWorkdir returns dir from the top of the workspace, or "" if it isn't given.
func relativeWorkdir(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	inside := hostpath.GuestPath(dir)
	if !state.Within(inside, hostpath.Workspace) {
		return "", fault.New(fault.Usage, "the working folder %q is outside the workspace", dir).
			Hint("give a folder of the repository, as in --wd services/api")
	}
	return path.Clean("." + strings.TrimPrefix(inside, hostpath.Workspace)), nil
}

// hostPaths parses the mounts and the copies, and refuses the dangerous ones.
func (r Request) hostPaths(
	box *record.Sandbox, cfg config.Config,
) (mounts []hostpath.Mount, copies []hostpath.CopySpec, err error) {
	mountSpecs, copySpecs := slices.Concat(cfg.Mounts, r.Mounts), slices.Concat(cfg.Copies, r.Copies)
	if len(mountSpecs)+len(copySpecs) == 0 {
		return nil, nil, nil
	}
	var from hostpath.Base
	if from.Dir, err = os.Getwd(); err != nil {
		return nil, nil, err
	}
	if from.Home, err = state.UserHome(box.Host.Getenv); err != nil {
		return nil, nil, err
	}
	var sources []string
	for _, spec := range mountSpecs {
		mount, err := hostpath.ParseMount(spec, from)
		if err != nil {
			return nil, nil, err
		}
		mounts, sources = append(mounts, mount), append(sources, mount.Source)
	}
	for _, spec := range copySpecs {
		parsed, err := hostpath.ParseCopy(spec, from)
		if err != nil {
			return nil, nil, err
		}
		copies, sources = append(copies, parsed), append(sources, parsed.Source)
	}
	check := r.pathCheck(box, cfg)
	for _, source := range sources {
		if err := check(source); err != nil {
			return nil, nil, err
		}
	}
	return mounts, copies, hostpath.CheckTargets(mounts, copies)
}

// pathCheck returns what refuses a path of the host that holds credentials, the engine's socket or foundry's home.
func (r Request) pathCheck(box *record.Sandbox, cfg config.Config) func(path string) error {
	if r.AllowDangerousMount {
		return func(string) error { return nil }
	}
	inUse := hostpath.InUse{
		Home: box.Host.Home, DockerEndpoint: box.Docker.Host, CredentialFiles: cfg.Credentials.Files(),
	}
	newGuard := sync.OnceValues(func() (*hostpath.Guard, error) { return hostpath.NewGuard(box.Host.Getenv, inUse) })
	return func(path string) error {
		guard, err := newGuard()
		if err != nil {
			return err
		}
		return guard.Check(path)
	}
}
