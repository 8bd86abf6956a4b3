// Package plan turns a request, the config and a commit into a sandbox's record, and a record into what a back end
// is given. It refuses what a sandbox must not have, and leaves out what waits for trust. It may fill the mirror
// and the caches, but may not store a record, or make a sandbox's network, volumes or containers.
package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/image/registries"
	"foundry/internal/project"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/network/githubapi"
	"foundry/worktree"
)

// Plan is a sandbox that has been checked and worked out, but not made.
type Plan struct {
	Request Request
	// Box has no id yet, and no name unless the request gave one.
	Box     *record.Sandbox
	Config  config.Config
	Runtime Runtime
	Secrets credentials.Secrets

	base    base
	trust   *repoTrust
	copies  []hostpath.CopySpec
	project *project.Project
	// imageVolumes are the volumes that only the image has asked for.
	imageVolumes []string
	// registryFiles are the files of the home that point the sandbox's tools at the host's registries.
	registryFiles map[string][]byte
}

// With works out the sandbox that a request asks for, and hands the plan to use. Until use
// returns, cleanup leaves the repository's mirror alone, although no record names it yet.
func With(ctx context.Context, host *record.Host, request Request, use func(*Plan) error) error {
	p, err := begin(ctx, host, request)
	if err != nil {
		return err
	}
	engine, err := p.Box.Engine(ctx)
	if err != nil {
		return err
	}
	return p.base.hold(ctx, func() error {
		hostRegistries, stop := askHostTools(ctx, host.Home)
		defer stop()
		if err := p.readRepository(ctx, engine, p.base.fetch); err != nil {
			return err
		}
		if err := crashpoint.At("new.fetched"); err != nil {
			return err
		}
		if err := p.prepareImages(ctx, hostRegistries); err != nil {
			return err
		}
		if p.Box.Source.HasToken() {
			host.Report.Note("the token in the URL was used for this fetch, and is not kept")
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
	p := &Plan{Request: request, Box: box, trust: trustIn(host, source, request.Trust)}
	p.base = newBase(host, source, cfg, request)
	if err := p.applyConfig(ctx, cfg); err != nil {
		return nil, err
	}
	return p, checkNameFree(host, request.Name)
}

// checkNameFree spares a fetch when the name is taken. Only the lifecycle's lock on the name decides.
func checkNameFree(host *record.Host, name string) error {
	if name != "" {
		if taken, err := host.Read(name); err == nil && taken.Phase == record.Ready {
			return record.NameTaken(name)
		}
	}
	return nil
}

// applyConfig makes the settings afresh, from the request and cfg.
func (p *Plan) applyConfig(ctx context.Context, cfg config.Config) (err error) {
	p.Config = cfg
	if p.Box.Settings, p.copies, err = p.Request.settings(p.Box, cfg); err != nil {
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
	layers, err := loadLayers(ctx, box.Host, box.Source, p.base.tree)
	if err != nil {
		return err
	}
	resolved, err := p.trust.resolve(layers)
	if err != nil {
		return err
	}
	if err := p.applyConfig(ctx, resolved.Config); err != nil {
		return err
	}
	if err := p.chooseWorkdir(); err != nil {
		return err
	}
	if err := p.readProject(ctx, resolved); err != nil {
		return err
	}
	if p.Secrets, err = credentials.Resolve(ctx, box.Settings.Gateway.Grants, box.Host.Getenv); err != nil {
		return err
	}
	box.Settings.Gateway.GitHub.Repo = githubapi.RepoOf(box.Source.GuestURL())
	reportAccess(box, p.Request)
	return checkSecrets(box.Settings, p.knownSecrets())
}

// knownSecrets returns the real credentials that the sandbox must not get: its gateway's, and the host's others.
func (p *Plan) knownSecrets() credentials.Secrets {
	return credentials.Known(p.Secrets, p.Box.Host.Getenv)
}

// CheckNoSecret refuses variables that would carry a real credential into a sandbox.
func CheckNoSecret(variables config.Variables, known credentials.Secrets) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if credential, found := known.FoundIn(variables[name]); found {
			const leaks = "the variable %s would put the real value of %s into the sandbox"
			return fault.New(fault.Refused, leaks, name, credential).
				Hint("leave it out: the sandbox gets a placeholder, and the gateway adds the real value")
		}
	}
	return nil
}

// base is the branch and the commit that a sandbox starts from. fetch or peek finds them.
type base struct {
	mirror   *worktree.Mirror
	transfer git.Transfer
	request  Request

	branch, commit string
	// tree is nil after peek, if only a fetch could tell.
	tree *git.Tree
}

func newBase(host *record.Host, source worktree.Source, userConfig config.Config, request Request) base {
	return base{mirror: worktree.MirrorOf(host.Home, source), transfer: host.Transfer(userConfig), request: request}
}

// hold keeps cleanup from removing the mirror while use runs.
func (b *base) hold(ctx context.Context, use func() error) error {
	if err := b.mirror.Home.Create(); err != nil {
		return err
	}
	hold, err := b.mirror.Hold(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(), hold.Unlock())
}

// fetch updates the mirror, which must be held.
func (b *base) fetch(ctx context.Context) (err error) {
	defer timing.Step(ctx, "update the mirror")()
	if err := b.mirror.Update(ctx, b.transfer); err != nil {
		return err
	}
	if err := b.choose(); err != nil {
		return err
	}
	if b.commit, err = b.mirror.Commit(ctx, b.commit, b.transfer); err != nil {
		return err
	}
	if b.request.Dirty && b.commit != b.mirror.Refs.Head {
		const elsewhere = "--dirty brings changes made on top of your HEAD, but the sandbox starts from %.10s"
		return fault.New(fault.Usage, elsewhere, b.commit).
			Hint("leave out BRANCH and FROM, or check that commit out first")
	}
	b.tree, err = b.mirror.Tree(ctx, b.commit)
	return err
}

// peek asks the source for its refs, and changes nothing.
func (b *base) peek(ctx context.Context) (err error) {
	if err := b.mirror.List(ctx, b.transfer); err != nil {
		return err
	}
	if err := b.choose(); err != nil {
		return err
	}
	if b.tree, err = b.mirror.Peek(ctx, b.commit); b.tree != nil {
		b.commit = b.tree.Commit
	}
	return err
}

// choose names the branch, and sets commit to the revision that it starts from.
func (b *base) choose() (err error) {
	refs, from := b.mirror.Refs, b.request.From
	b.branch = cmp.Or(b.request.Branch, record.FreshBranch(refs, b.request.Name))
	if from != "" && refs.Branch(b.branch) != "" {
		b.transfer.Report.Warn("the branch %s exists, so it starts from its own tip and not from %s", b.branch, from)
	}
	b.commit, err = b.mirror.Start(b.branch, from)
	return err
}

func (p *Plan) chooseWorkdir() error {
	s, source, tree := &p.Box.Settings, p.Box.Source, p.base.tree
	has := func(dir string) bool { return tree == nil || dir == "." || tree.HasFolder(dir) }
	if s.Workdir == "" && source.Subfolder != "" && has(source.Subfolder) {
		s.Workdir = source.Subfolder
		p.Box.Host.Report.Note("the sandbox has all of %s, and commands start in %s", source.Location, s.Workdir)
	}
	s.Workdir = cmp.Or(s.Workdir, ".")
	if p.Request.Sparse && s.Workdir == "." {
		return fault.New(fault.Usage, "--sparse needs a folder to check out").Hint("name it with --wd FOLDER")
	}
	// If the folder may still come, the lifecycle looks for it once the files are there.
	if !has(s.Workdir) && (p.Request.Sparse || !p.getsMoreFiles()) {
		return fault.New(fault.NotFound, "%s has no folder %q", source.Name, s.Workdir).
			Hint("--wd takes a folder of the repository, from its top")
	}
	return nil
}

// prepareImages gets the images, and works out what depends on them and on this machine.
func (p *Plan) prepareImages(ctx context.Context, hostRegistries func() ([]registries.Registry, error)) error {
	defer timing.Step(ctx, "get the image and relay")()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if p.Runtime, err = PrepareRuntime(ctx, p.Box, p.Config); err != nil {
			return p.explainImage(err)
		}
		for _, shortfall := range p.Runtime.Engine.Shortfalls() {
			p.Box.Host.Report.Warn("%s", shortfall)
		}
		if err := p.applyImages(ctx); err != nil {
			return err
		}
		return p.addRegistries(ctx, hostRegistries)
	})
	group.Go(func() (err error) {
		p.Box.Settings.Identity, err = findIdentity(ctx, p.base.mirror, p.Box.Host.Report)
		return err
	})
	return group.Wait()
}

// Preview is what `new --dry-run` shows.
type Preview struct {
	record.Info
	Mounts  []hostpath.Mount    `json:"mounts"`
	Copies  []hostpath.CopySpec `json:"copies"`
	Compose string              `json:"compose"`
}

// DryRun works out the sandbox that a request asks for, and changes nothing.
func DryRun(ctx context.Context, host *record.Host, request Request) (Preview, error) {
	p, err := begin(ctx, host, request)
	if err != nil {
		return Preview{}, err
	}
	box := p.Box
	engine, err := box.Engine(ctx)
	if err != nil {
		host.Report.Warn("%v, so the subnet may differ", err)
	}
	if err := p.readRepository(ctx, engine, p.base.peek); err != nil {
		return Preview{}, err
	}
	if p.base.tree == nil {
		const unread = "the repository is not fetched yet, so its own %s is not part of this plan"
		host.Report.Note(unread, config.ProjectFile)
	}
	for nth := 1; request.Name == ""; nth++ {
		box.Name = record.DefaultName(box.Source.Name, box.Branch, nth)
		if !safefs.Exists(box.Path()) && !safefs.Exists(host.Home.Worktree(box.Name)) {
			break
		}
	}
	box.ID, box.CreatedAt = record.NewID(), time.Now().UTC()
	if box.Settings.Image == "" {
		if box.Settings.Image, err = image.DefaultName(p.Config.Build); err != nil {
			return Preview{}, err
		}
	}
	if box.Subnet, err = FreeSubnet(ctx, box, engine, nil); err != nil {
		return Preview{}, err
	}
	p.Runtime.relay, p.Runtime.image = host.Home.Cache("relay"), image.UsualFacts()
	if err := p.resolveEnv(func() (backend.ImageConfig, error) { return backend.ImageConfig{}, nil }); err != nil {
		return Preview{}, err
	}
	text, err := host.Driver.Render(Spec(box, p.Runtime))
	return Preview{
		Info: box.Describe(record.Planned), Compose: string(text),
		Mounts: append([]hostpath.Mount{}, box.Settings.Mounts...), Copies: append([]hostpath.CopySpec{}, p.copies...),
	}, errors.Join(err, context.Cause(ctx))
}
