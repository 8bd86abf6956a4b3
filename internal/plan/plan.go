// Package plan turns a request, the config and a commit into a sandbox's record, and a record into what a back end
// is given. It refuses what a sandbox must not have, and leaves out what waits for trust. It may fill the mirror
// and the caches, but may not store a record, or make a sandbox's network, volumes or containers.
package plan

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project"
	"foundry/internal/record"
	"foundry/internal/timing"
	"foundry/network/githubapi"
)

// Plan is a sandbox that has been checked and worked out, but not made.
type Plan struct {
	Request Request
	// Box has no id yet, and no name unless the request gave one.
	Box     *record.Sandbox
	Config  config.Config
	Runtime Runtime
	Secrets credentials.Secrets
	// AgentPrograms are those that hooks and MCP servers run, each with one that does. Seed finds them.
	AgentPrograms map[string]string
	// Previous is the sandbox that is being rebuilt, or nil. Box then has its id and name.
	Previous  *record.Sandbox
	amendment Amendment

	base    base
	trust   *repoTrust
	copies  []hostpath.CopySpec
	project *project.Project
	images  projectImages
	tools   wantedTools
	userGit userGit
	// projectServers is the commit's .mcp.json.
	projectServers []byte
	// registryFiles are the files of the home that point the sandbox's tools at the host's registries.
	registryFiles map[string][]byte
	// configValues say which layer has set what.
	configValues []config.Value
	// keptFromInstall name the variables that a cached install doesn't get.
	keptFromInstall []string
}

// With works out the sandbox that a request asks for, and hands the plan to use. Until use
// returns, cleanup leaves the repository's mirror alone, although no record names it yet.
func With(ctx context.Context, host *record.Host, request Request, use func(*Plan) error) error {
	p, err := begin(ctx, host, request)
	if err != nil {
		return err
	}
	return p.finish(ctx, p.base.fetch, use)
}

// finish works out all that depends on the commit that findBase chooses, and hands the plan to use.
func (p *Plan) finish(ctx context.Context, findBase func(context.Context) error, use func(*Plan) error) error {
	host := p.Box.Host
	engine, err := p.Box.Engine(ctx)
	if err != nil {
		return err
	}
	return p.base.hold(ctx, func() (err error) {
		if err := host.RememberEngine(p.Box.Docker.Endpoint); err != nil {
			return err
		}
		hostRegistries, stop := askHostTools(ctx, host)
		defer stop()
		if err := p.readRepository(ctx, engine, findBase); err != nil {
			return err
		}
		if err := crashpoint.At("new.fetched"); err != nil {
			return err
		}
		p.tools.store = newToolStore(p.Box, p.Runtime.Engine)
		defer func() { err = errors.Join(err, p.tools.store.Close()) }()
		if err := p.prepareImages(ctx, hostRegistries); err != nil {
			return err
		}
		// The host's package registries are known only now.
		if err := checkRemoteGateway(p.Box); err != nil {
			return err
		}
		if p.Box.Source.HasToken() {
			host.Report.Note("the token in the URL was used for this fetch, and is not kept")
		}
		if err := p.storeFlags(); err != nil {
			return err
		}
		return use(p)
	})
}

// begin checks all that can be checked with the user's own config, before the repository is fetched.
func begin(ctx context.Context, host *record.Host, request Request) (*Plan, error) {
	defer timing.Step(ctx, "check the request")()
	if err := request.check(); err != nil {
		return nil, err
	}
	source, err := ParseSource(ctx, host, request.Repo)
	if err != nil {
		return nil, err
	}
	if request.Dirty && !source.Local {
		return nil, fault.New(fault.Usage, "--dirty needs a checkout on this machine, and %s is none", source.Location).
			Hint("give the path of your checkout")
	}
	box := &record.Sandbox{Host: host}
	box.Version, box.Phase, box.Name, box.Source = record.Version, record.Creating, request.Name, source
	if box.Docker.Endpoint, err = host.Driver.Find(host.Getenv); err != nil {
		return nil, err
	}
	cfg, err := host.UserConfig()
	if err != nil {
		return nil, err
	}
	box.Storage = chooseFiles(host, cfg, box.Docker.Endpoint)
	if request, err = request.withEnvFiles(ctx, box, cfg); err != nil {
		return nil, err
	}
	p := &Plan{Request: request, Box: box, trust: trustIn(host, source, request.Trust)}
	p.base = newBase(host, source, cfg, request)
	if err := p.applyConfig(ctx, cfg); err != nil {
		return nil, err
	}
	return p, checkNameFree(host, request.Name)
}

// checkNameFree spares a fetch when the name is taken. Only the lifecycle's lock on the name decides.
func checkNameFree(host *record.Host, name string) error {
	if name == "" {
		return nil
	}
	taken, err := host.Read(name)
	return fault.OnlyIf(err == nil && taken.Phase == record.Ready, record.NameTaken(name))
}

// applyConfig makes the settings afresh, from the request and cfg.
func (p *Plan) applyConfig(ctx context.Context, cfg config.Config) (err error) {
	p.Config = cfg
	if p.Box.Settings, p.copies, err = p.Request.settings(p.Box, cfg); err != nil {
		return err
	}
	p.Box.Settings.WritableRoot = cfg.Root == config.WritableRoot
	if err := p.placeGateway(); err != nil {
		return err
	}
	return checkNewMounts(ctx, p.Box)
}

// readRepository has findBase fill in p.base, and works out all that depends on that commit. engine may be nil.
func (p *Plan) readRepository(ctx context.Context, engine backend.Backend, findBase func(context.Context) error) error {
	box := p.Box
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return findBase(inner) })
	if engine != nil {
		group.Go(func() (err error) {
			p.Runtime.Engine, err = engine.Facts(inner)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	box.Branch, box.Base, box.Docker.ID = p.base.branch, p.base.commit, p.Runtime.Engine.ID
	if p.Previous == nil {
		box.Target = p.base.target
	}
	settings, err := p.settingsTree(ctx)
	if err != nil {
		return err
	}
	files := projectFiles{box.Host, box.Source, settings}
	layers, err := files.forSandbox(ctx, p.Request.Workdir)
	if err != nil {
		return err
	}
	resolved, err := p.trust.resolve(layers.Layers)
	if err != nil {
		return err
	}
	if err := p.applyResolved(ctx, &resolved); err != nil {
		return err
	}
	p.tools = wantedTools{tree: p.base.tree, configured: p.Config.Tools}
	if err := p.chooseWorkdir(); err != nil {
		return err
	}
	if err := p.readProject(ctx, resolved); err != nil {
		return err
	}
	s := &box.Settings
	s.PackageFolders, s.Untrusted = layers.packages, p.Untrusted()
	s.UncommittedFiles = files.noteUncommitted(ctx, layers.folder)
	s.Gateway.Grants, p.Secrets, err = credentials.Available(ctx, s.Gateway.Grants, box.Host.Getenv, box.Host.Report)
	if err != nil {
		return err
	}
	box.Settings.Gateway.GitHub.Repo = githubapi.RepoOf(box.Source.GuestURL())
	reportAccess(box, p.Request)
	return errors.Join(p.reportRemoteGateway(), checkSecrets(box.Settings, p.knownSecrets()))
}
