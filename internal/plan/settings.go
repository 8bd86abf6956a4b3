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
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/state"
	"foundry/worktree/push"
)

func gitSettings(git config.Git) record.GitSettings {
	return record.GitSettings{Read: git.Read, Timeout: git.Timeout, Push: push.Policy{
		ProtectedBranches: git.ProtectedBranches, UnprotectedBranches: git.UnprotectedBranches,
		ProtectedPaths: git.ProtectedPaths, UnprotectedPaths: git.UnprotectedPaths, MaxSize: int64(git.MaxPushSize),
	}}
}

// settings lays the request over the config. It checks all that needs neither
// the repository nor the image.
func (r Request) settings(box *record.Sandbox, cfg config.Config) (record.Settings, []hostpath.CopySpec, error) {
	s := record.Settings{
		Image:  cmp.Or(r.Image, cfg.Image),
		Env:    map[string]string{},
		Memory: int64(*cmp.Or(r.Memory, &cfg.Resources.Memory)),
		CPUs:   *cmp.Or(r.CPUs, &cfg.Resources.CPUs),
		PIDs:   cfg.Resources.PIDs,
		Pool:   cfg.Network.Pool.Prefix,
		Git:    gitSettings(cfg.Git),

		ImageFlag:       r.Image,
		DangerousMounts: r.AllowDangerousMount,
		AgentVersions:   cfg.Agents.Versions.Pinned(),
		Runtime:         cfg.Runtime,
		Accept:          cfg.Engine.Accept,
	}
	var err error
	if s.Gateway, err = r.gatewaySettings(box.Host, cfg); err != nil {
		return s, nil, err
	}
	given, err := ParseVariables(r.Env)
	if err != nil {
		return s, nil, err
	}
	maps.Copy(s.Env, cfg.Env)
	maps.Copy(s.Env, given)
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
	newGuard := sync.OnceValues(func() (*hostpath.Guard, error) { return NewGuard(box, cfg) })
	return func(path string) error {
		guard, err := newGuard()
		if err != nil {
			return err
		}
		return guard.Check(path)
	}
}

// NewGuard returns what knows the paths of the host that a sandbox must not get.
func NewGuard(box *record.Sandbox, cfg config.Config) (*hostpath.Guard, error) {
	return hostpath.NewGuard(box.Host.Getenv, hostpath.InUse{
		Home: box.Host.Home, DockerEndpoint: box.Docker.Host, CredentialFiles: cfg.Credentials.Files(),
	})
}
