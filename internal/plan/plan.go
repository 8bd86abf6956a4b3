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
	"foundry/worktree"
)

// Plan is a sandbox that has been checked and worked out, but not made. Making
// a plan fills caches, the mirror and the image, and leaves nothing else.
type Plan struct {
	Request Request
	dryRun  bool
	Box     *record.Sandbox // as yet without an id, and perhaps without a name
	Config  config.Result
	Mirror  *worktree.Mirror
	tree    *git.Tree // nil in a dry run that would have to fetch it
	copies  []hostpath.CopySpec
	project *project.Project
	trust   *repoTrust
	Runtime Runtime
	Secrets credentials.Secrets
	// ImageVolumes are the volumes that only the image has asked for.
	ImageVolumes []string
	// hostRegistries waits for the answer that askHostTools asked for.
	hostRegistries func() ([]registries.Registry, error)
}

// With works out the sandbox that a request asks for, and hands the plan to use. Until use
// returns, cleanup leaves the repository's mirror alone, although no record names it yet.
func With(ctx context.Context, host *record.Host, request Request, use func(*Plan) error) error {
	p, err := begin(ctx, host, request, false)
	if err != nil {
		return err
	}
	engine, err := p.Box.Engine(ctx)
	if err != nil {
		return err
	}
	return p.holdMirror(ctx, func() error {
		defer p.askHostTools(ctx)()
		if err := p.complete(ctx, engine); err != nil {
			return err
		}
		if err := crashpoint.At("new.fetched"); err != nil {
			return err
		}
		if err := p.prepareImage(ctx); err != nil {
			return err
		}
		if p.Mirror.Source.HasToken() {
			host.Report.Note("the token in the URL was used for this fetch, and is not kept")
		}
		return use(p)
	})
}

// holdMirror keeps cleanup from removing the mirror while use runs.
func (p *Plan) holdMirror(ctx context.Context, use func() error) error {
	if err := p.Box.Host.Home.Create(); err != nil {
		return err
	}
	hold, err := p.Mirror.Hold(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(), hold.Unlock())
}

// begin checks all that can be checked before the repository is fetched.
func begin(ctx context.Context, host *record.Host, request Request, dryRun bool) (*Plan, error) {
	defer timing.Step(ctx, "check the request")()
	if err := request.check(); err != nil {
		return nil, err
	}
	source, err := ParseSource(ctx, host, request.Repo)
	if err != nil {
		return nil, err
	}
	if request.Dirty && !source.Local {
		return nil, fault.New(fault.Usage, "--dirty needs a checkout on this machine, and %s is none", source.Location).Hint("give the path of your checkout")
	}
	p := &Plan{Request: request, dryRun: dryRun, Mirror: worktree.MirrorOf(host.Home, source)}
	p.trust = trustIn(host, source, request.Trust)
	p.Box = &record.Sandbox{Host: host, Record: record.Record{Version: record.Version, Phase: record.Creating, Name: request.Name, Source: source}}
	if p.Box.Docker.Endpoint, err = host.Driver.Find(host.Getenv); err != nil {
		return nil, err
	}
	if p.Config.Config, err = host.UserConfig(); err != nil {
		return nil, err
	}
	if p.Box.Settings, _, err = request.settings(p.Box, p.Config.Config); err != nil {
		return nil, err
	}
	if err := checkNewMounts(ctx, p.Box); err != nil {
		return nil, err
	}
	if request.Name != "" {
		if taken, err := host.Read(request.Name); err == nil && taken.Phase == record.Ready {
			return nil, record.NameTaken(request.Name)
		}
	}
	return p, nil
}

// complete fetches the repository, and settles everything that depends on it.
func (p *Plan) complete(ctx context.Context, engine backend.Backend) error {
	host := p.Box.Host
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return p.findBase(inner) })
	group.Go(func() (err error) {
		if engine != nil {
			p.Runtime.Engine, err = engine.Facts(inner)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	p.Box.Docker.ID = p.Runtime.Engine.ID
	layers, err := Layers(ctx, host, p.Box.Source, p.tree)
	if err != nil {
		return err
	}
	if p.Config, err = p.trust.resolve(layers); err != nil {
		return err
	}
	if p.Box.Settings, p.copies, err = p.Request.settings(p.Box, p.Config.Config); err != nil {
		return err
	}
	if err := checkNewMounts(ctx, p.Box); err != nil {
		return err
	}
	if err := p.chooseWorkdir(); err != nil {
		return err
	}
	if err := p.readProject(ctx); err != nil {
		return err
	}
	if p.Secrets, err = credentials.Resolve(ctx, p.Box.Settings.Gateway.Grants, host.Getenv); err != nil {
		return err
	}
	p.settleAccess()
	return p.checkSecrets()
}

// CheckNoSecret refuses variables that would carry a real credential into a sandbox.
func CheckNoSecret(variables config.Variables, known credentials.Secrets) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if credential, found := known.FoundIn(variables[name]); found {
			return fault.New(fault.Refused, "the variable %s would put the real value of %s into the sandbox", name, credential).
				Hint("leave it out: the sandbox gets a placeholder, and the gateway adds the real value")
		}
	}
	return nil
}

// findBase settles the branch and the commit that the sandbox starts from.
func (p *Plan) findBase(ctx context.Context) (err error) {
	defer timing.Step(ctx, "update the mirror")()
	host, request := p.Box.Host, p.Request
	transfer := host.Transfer(p.Config.Config)
	if p.dryRun {
		err = p.Mirror.List(ctx, transfer)
	} else {
		err = p.Mirror.Update(ctx, transfer)
	}
	if err != nil {
		return err
	}
	p.Box.Branch = cmp.Or(request.Branch, record.FreshBranch(p.Mirror.Refs, request.Name))
	if request.From != "" && p.Mirror.Refs.Branch(p.Box.Branch) != "" {
		host.Report.Warn("the branch %s exists, so it starts from its own tip and not from %s", p.Box.Branch, request.From)
	}
	if p.Box.Base, err = p.Mirror.Start(p.Box.Branch, request.From); err != nil {
		return err
	}
	if p.dryRun {
		if p.tree, err = p.Mirror.Peek(ctx, p.Box.Base); p.tree != nil {
			p.Box.Base = p.tree.Commit
		}
		return err
	}
	if p.Box.Base, err = p.Mirror.Commit(ctx, p.Box.Base, transfer); err != nil {
		return err
	}
	if request.Dirty && p.Box.Base != p.Mirror.Refs.Head {
		return fault.New(fault.Usage, "--dirty brings changes made on top of your HEAD, but the sandbox starts from %.10s", p.Box.Base).
			Hint("leave out BRANCH and FROM, or check that commit out first")
	}
	p.tree, err = p.Mirror.Tree(ctx, p.Box.Base)
	return err
}

func (p *Plan) chooseWorkdir() error {
	s := &p.Box.Settings
	has := func(dir string) bool { return p.tree == nil || dir == "." || p.tree.HasFolder(dir) }
	if subfolder := p.Mirror.Source.Subfolder; s.Workdir == "" && subfolder != "" && has(subfolder) {
		s.Workdir = subfolder
		p.Box.Host.Report.Note("the sandbox has all of %s, and commands start in %s", p.Mirror.Source.Location, subfolder)
	}
	s.Workdir = cmp.Or(s.Workdir, ".")
	if p.Request.Sparse && s.Workdir == "." {
		return fault.New(fault.Usage, "--sparse needs a folder to check out").Hint("name it with --wd FOLDER")
	}
	// A mount, a copy or an uncommitted change may bring the folder; the first command checks that.
	if !has(s.Workdir) && (p.Request.Sparse || !p.getsMoreFiles()) {
		return fault.New(fault.NotFound, "%s has no folder %q", p.Mirror.Source.Name, s.Workdir).Hint("--wd takes a folder of the repository, from its top")
	}
	return nil
}

// prepareImage gets the image, and works out what depends on it and on this machine.
func (p *Plan) prepareImage(ctx context.Context) error {
	defer timing.Step(ctx, "get the image and relay")()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if p.Runtime, err = PrepareRuntime(ctx, p.Box, p.Config.Config); err != nil {
			return p.explainImage(err)
		}
		for _, shortfall := range p.Runtime.Engine.Shortfalls() {
			p.Box.Host.Report.Warn("%s", shortfall)
		}
		if err := p.applyImages(ctx); err != nil {
			return err
		}
		return p.addRegistries(ctx)
	})
	group.Go(func() error { return p.findIdentity(ctx) })
	return group.Wait()
}

// Preview is what `new --dry-run` shows.
type Preview struct {
	record.Info
	Mounts  []hostpath.Mount    `json:"mounts"`
	Copies  []hostpath.CopySpec `json:"copies"`
	Compose string              `json:"compose"`
}

// DryRun works out the sandbox that Create would make, and changes nothing.
func DryRun(ctx context.Context, host *record.Host, request Request) (Preview, error) {
	p, err := begin(ctx, host, request, true)
	if err != nil {
		return Preview{}, err
	}
	box := p.Box
	engine, err := box.Engine(ctx)
	if err != nil {
		host.Report.Warn("%v, so the subnet may differ", err)
	}
	if err := p.complete(ctx, engine); err != nil {
		return Preview{}, err
	}
	if p.tree == nil {
		host.Report.Note("the repository is not fetched yet, so its own %s is not part of this plan", config.ProjectFile)
	}
	for nth := 1; box.Name == "" || request.Name == "" && (safefs.Exists(box.Path()) || safefs.Exists(host.Home.Worktree(box.Name))); nth++ {
		box.Name = record.DefaultName(box.Source.Name, box.Branch, nth)
	}
	box.ID, box.CreatedAt = record.NewID(), time.Now().UTC()
	if box.Settings.Image == "" {
		if box.Settings.Image, err = image.DefaultName(p.Config.Config.Build); err != nil {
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
	preview := Preview{Info: box.Describe(record.Planned), Compose: string(text)}
	preview.Mounts, preview.Copies = append([]hostpath.Mount{}, box.Settings.Mounts...), append([]hostpath.CopySpec{}, p.copies...)
	return preview, errors.Join(err, context.Cause(ctx))
}
