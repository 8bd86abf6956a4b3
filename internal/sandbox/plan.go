package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/image/registries"
	"foundry/internal/timing"
	"foundry/worktree"
)

// Plan is a sandbox that has been checked and worked out, but not made. Making
// a plan fills caches, the mirror and the image, and leaves nothing else.
type Plan struct {
	request Request
	dryRun  bool
	box     *Sandbox // as yet without an id, and perhaps without a name
	config  config.Result
	mirror  *worktree.Mirror
	tree    *worktree.Tree // nil in a dry run that would have to fetch it
	copies  []hostpath.CopySpec
	needs   plannedNeeds
	runtime runtime
	secrets credentials.Secrets
	// imageVolumes are the volumes that only the image has asked for.
	imageVolumes []string
	// granted is what --trust grants. It is stored only once the sandbox is made.
	granted config.Request
	// hostRegistries waits for the answer that askHostTools asked for.
	hostRegistries func() ([]registries.Registry, error)
}

// newPlan checks all that can be checked before the repository is fetched.
func (m *Manager) newPlan(ctx context.Context, request Request, dryRun bool) (*Plan, error) {
	defer timing.Step(ctx, "check the request")()
	if err := request.check(); err != nil {
		return nil, err
	}
	source, err := m.ParseSource(ctx, request.Repo)
	if err != nil {
		return nil, err
	}
	if request.Dirty && !source.Local {
		return nil, fault.New(fault.Usage, "--dirty needs a checkout on this machine, and %s is none", source.Location).Hint("give the path of your checkout")
	}
	p := &Plan{request: request, dryRun: dryRun, mirror: worktree.MirrorOf(m.Home, source)}
	p.box = &Sandbox{manager: m, Record: Record{Version: recordVersion, Phase: Creating, Name: request.Name, Source: source}}
	if p.box.Docker.Endpoint, err = compose.FindEndpoint(m.Getenv); err != nil {
		return nil, err
	}
	if p.config.Config, err = m.UserConfig(); err != nil {
		return nil, err
	}
	if p.box.Settings, _, err = request.settings(m, p.config.Config, p.box.Docker.Host); err != nil {
		return nil, err
	}
	if err := p.box.checkNewMounts(ctx); err != nil {
		return nil, err
	}
	if request.Name != "" {
		if taken, err := m.read(request.Name); err == nil && taken.Phase == Ready {
			return nil, nameTaken(request.Name)
		}
	}
	return p, nil
}

// complete fetches the repository, and settles everything that depends on it.
func (p *Plan) complete(ctx context.Context, engine *compose.Engine) error {
	m := p.box.manager
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return p.findBase(inner) })
	group.Go(func() (err error) {
		if engine != nil {
			p.runtime.engine, err = engine.Facts(inner)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	p.box.Docker.ID = p.runtime.engine.ID
	var err error
	if p.config, err = p.repoConfig(ctx); err != nil {
		return err
	}
	if p.box.Settings, p.copies, err = p.request.settings(m, p.config.Config, p.box.Docker.Host); err != nil {
		return err
	}
	if err := p.box.checkNewMounts(ctx); err != nil {
		return err
	}
	if err := p.chooseWorkdir(); err != nil {
		return err
	}
	if err := p.planNeeds(ctx); err != nil {
		return err
	}
	if p.secrets, err = credentials.Resolve(ctx, p.box.Settings.Gateway.Grants, m.Getenv); err != nil {
		return err
	}
	p.settleAccess()
	if err := p.checkNeeds(); err != nil {
		return err
	}
	return CheckNoSecret(p.box.Settings.Env, credentials.Known(p.secrets, m.Getenv))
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
	m, request := p.box.manager, p.request
	transfer := m.Transfer(p.config.Config)
	if p.dryRun {
		err = p.mirror.Look(ctx, transfer)
	} else {
		err = p.mirror.Update(ctx, transfer)
	}
	if err != nil {
		return err
	}
	p.box.Branch = cmp.Or(request.Branch, freshBranch(p.mirror.Listing, request.Name))
	if request.From != "" && p.mirror.Listing.Branch(p.box.Branch) != "" {
		m.Report.Warn("the branch %s exists, so it starts from its own tip and not from %s", p.box.Branch, request.From)
	}
	if p.box.Base, err = p.mirror.Start(p.box.Branch, request.From); err != nil {
		return err
	}
	if p.dryRun {
		if p.tree, err = p.mirror.Peek(ctx, p.box.Base); p.tree != nil {
			p.box.Base = p.tree.Commit
		}
		return err
	}
	if p.box.Base, err = p.mirror.Commit(ctx, p.box.Base, transfer); err != nil {
		return err
	}
	if request.Dirty && p.box.Base != p.mirror.Listing.Head {
		return fault.New(fault.Usage, "--dirty brings changes made on top of your HEAD, but the sandbox starts from %.10s", p.box.Base).
			Hint("leave out BRANCH and FROM, or check that commit out first")
	}
	p.tree, err = p.mirror.Tree(ctx, p.box.Base)
	return err
}

func (p *Plan) chooseWorkdir() error {
	s := &p.box.Settings
	has := func(dir string) bool { return p.tree == nil || dir == "." || p.tree.HasFolder(dir) }
	if subfolder := p.mirror.Source.Subfolder; s.Workdir == "" && subfolder != "" && has(subfolder) {
		s.Workdir = subfolder
		p.box.manager.Report.Note("the sandbox has all of %s, and commands start in %s", p.mirror.Source.Location, subfolder)
	}
	s.Workdir = cmp.Or(s.Workdir, ".")
	if p.request.Sparse && s.Workdir == "." {
		return fault.New(fault.Usage, "--sparse needs a folder to check out").Hint("name it with --wd FOLDER")
	}
	// A mount, a copy or an uncommitted change may bring the folder; the first command checks that.
	if mayCome := len(s.Mounts)+len(p.copies) > 0 || p.request.Dirty; !has(s.Workdir) && (p.request.Sparse || !mayCome) {
		return fault.New(fault.NotFound, "%s has no folder %q", p.mirror.Source.Name, s.Workdir).Hint("--wd takes a folder of the repository, from its top")
	}
	return nil
}

// equip gets the image, and works out what depends on it and on this machine.
func (p *Plan) equip(ctx context.Context) error {
	defer timing.Step(ctx, "get the image and relay")()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if p.runtime, err = p.box.prepareRuntime(ctx, p.config.Config); err != nil {
			return p.blameImage(err)
		}
		for _, shortfall := range Shortfalls(p.runtime.engine) {
			p.box.manager.Report.Warn("%s", shortfall)
		}
		if err := p.adoptImageVolumes(); err != nil {
			return err
		}
		if err := p.equipNeeds(ctx); err != nil {
			return err
		}
		return p.addRegistries(ctx)
	})
	group.Go(func() error { return p.findIdentity(ctx) })
	return group.Wait()
}

// Preview is what `new --dry-run` shows.
type Preview struct {
	Info
	Mounts  []hostpath.Mount    `json:"mounts"`
	Copies  []hostpath.CopySpec `json:"copies"`
	Compose string              `json:"compose"`
}

// DryRun works out the sandbox that Create would make, and changes nothing.
func (m *Manager) DryRun(ctx context.Context, request Request) (Preview, error) {
	p, err := m.newPlan(ctx, request, true)
	if err != nil {
		return Preview{}, err
	}
	box := p.box
	engine, err := box.Engine(ctx)
	if err != nil {
		m.Report.Warn("%v, so the subnet may differ", err)
	}
	if err := p.complete(ctx, engine); err != nil {
		return Preview{}, err
	}
	if p.tree == nil {
		m.Report.Note("the repository is not fetched yet, so its own %s is not part of this plan", config.ProjectFile)
	}
	for nth := 1; box.Name == "" || request.Name == "" && (exists(box.Path()) || exists(m.Home.Worktree(box.Name))); nth++ {
		box.Name = defaultName(box.Source.Name, box.Branch, nth)
	}
	box.ID, box.CreatedAt = newID(), time.Now().UTC()
	if box.Settings.Image == "" {
		if box.Settings.Image, err = DefaultImage(p.config.Config); err != nil {
			return Preview{}, err
		}
	}
	if box.Subnet, err = box.freeSubnet(ctx, engine, nil); err != nil {
		return Preview{}, err
	}
	p.runtime.relay, p.runtime.image = m.Home.Cache("relay"), usualImage()
	if err := p.settleEnv(nil); err != nil {
		return Preview{}, err
	}
	text, err := compose.Marshal(box.project(p.runtime))
	preview := Preview{Info: box.describe(Planned), Compose: string(text)}
	preview.Mounts, preview.Copies = append([]hostpath.Mount{}, box.Settings.Mounts...), append([]hostpath.CopySpec{}, p.copies...)
	return preview, errors.Join(err, context.Cause(ctx))
}
