package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/image/oci"
	"foundry/internal/project"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/worktree"
)

// base is the branch and the commit that a sandbox starts from. fetch or peek finds them.
type base struct {
	mirror   *worktree.Mirror
	transfer git.Transfer
	request  Request

	branch, commit string
	// target is the branch that the work is meant for.
	target string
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
	if err := b.restrict(ctx); err != nil {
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
	if b.target == "" {
		if b.target, err = b.mirror.TargetFor(ctx, b.commit, b.branch); err != nil {
			return err
		}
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
	b.target = b.namedTarget()
	b.commit, err = b.mirror.Start(b.branch, from)
	return err
}

// namedTarget is the branch that the request starts from, or "" for a tag or a commit. A branch that exists is not its
// own target, or the sandbox could push a commit out of its review.
func (b *base) namedTarget() string {
	refs, from := b.mirror.Refs, cmp.Or(b.request.follows, b.request.From)
	switch exists := refs.Branch(b.branch) != ""; {
	case from != "" && from != "HEAD" && from != b.branch && from != "origin/"+b.branch &&
		(b.tip(from) != "" || refs.IDs[git.Remotes+from] != ""):
		return from
	case exists:
		return refs.MainBranch(b.mirror.Source)
	case from == "" || from == "HEAD":
		return refs.Default
	}
	return ""
}

// readProject reads the devcontainer, the compose files and the set-up keys into the settings.
func (p *Plan) readProject(ctx context.Context, resolved config.Result) error {
	host, request, s := p.Box.Host, p.Request, &p.Box.Settings
	given, err := ParseVariables(request.Env)
	if err != nil {
		return err
	}
	p.project, err = project.Read(ctx, project.Input{
		Options: request.Options, Source: p.Box.Source, Tree: p.base.tree, Config: resolved,
		Env: given, Image: request.Image, Workdir: s.Workdir, WorkdirFromFlag: request.Workdir != "",
		Mounts: s.Mounts, Copies: p.copies, MoreFiles: p.getsMoreFiles(),
		Limits: serviceLimits(p.Box), Offline: s.Gateway.Mode == network.None,
		CheckPath: request.pathCheck(p.Box, p.Config), Trust: p.trust, Report: host.Report,
		HasAccess: oci.User{Getenv: host.Getenv}.HasAccess,
	})
	if err != nil {
		return err
	}
	p.configValues = resolved.Values
	s.Image, s.Workdir, s.Project = p.project.Image, p.project.Workdir, p.project.Setup
	return nil
}

// getsMoreFiles reports whether a mount, a copy or work in the sandbox may add to the commit's files.
func (p *Plan) getsMoreFiles() bool {
	return len(p.Box.Settings.Mounts)+len(p.copies) > 0 || p.Request.Dirty || p.Previous != nil
}

// SetupCommands returns what runs in the new sandbox, stage by stage.
func (p *Plan) SetupCommands() []devcontainer.Stage {
	return slices.Concat(p.project.Create, p.project.Setup.Start)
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
