package plan

import (
	"context"
	"maps"
	"strings"

	"foundry/internal/agents"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/templates"
	"foundry/worktree"
)

// Seed returns what the sandbox's files begin with.
func (p *Plan) Seed() (seed files.Seed, err error) {
	seed = files.Seed{Mirror: p.base.mirror, Dirty: p.Request.Dirty, Include: p.Config.Include, Copies: p.copies}
	seed.Layout = worktree.Layout{
		Tree: p.base.tree, Branch: p.Box.Branch, LFS: p.Runtime.image.HasLFS, NoSubmodules: p.Request.NoSubmodules,
		Transfer: p.Box.Host.Transfer(p.Config), Permit: p.trust.allowsDependency,
	}
	if p.Request.Sparse {
		seed.Layout.Sparse = p.Box.Settings.Workdir
	}
	if seed.Home, err = dotfiles(p.Box, p.Runtime.image); err != nil {
		return seed, err
	}
	if err := p.addAgentFiles(seed.Home); err != nil {
		return seed, err
	}
	for name, content := range p.registryFiles {
		seed.Home[name] = files.File{Content: content, Mode: 0o600}
	}
	noteOrigin(p.Box)
	return seed, nil
}

// addAgentFiles adds what lets the agents start ready.
func (p *Plan) addAgentFiles(home map[string]files.File) (err error) {
	box, host := p.Box, p.Box.Host
	setup := agents.Setup{
		Getenv: host.Getenv, Grants: box.Settings.Gateway.Grants, Secrets: p.knownSecrets(),
		Exposed: box.Settings.Gateway.ExposeCredentials, Folders: []string{hostpath.Workspace, box.Workdir()},
	}
	if p.Config.Agents.BringSettings {
		if setup.HostHome, err = state.UserHome(host.Getenv); err != nil {
			return err
		}
	}
	rendered, err := agents.Render(setup)
	if err != nil {
		return err
	}
	if skipped := strings.Join(rendered.Skipped, "\n"); skipped != "" {
		skipped = strings.ReplaceAll(skipped, setup.HostHome+"/", "~/")
		host.Report.Note("skipped, of your agents' settings:\n%s", skipped)
	}
	for name, file := range rendered.Files {
		home[name] = files.File(file)
	}
	return nil
}

// dotfiles returns the settings of git and the shell.
func dotfiles(box *record.Sandbox, facts image.Facts) (map[string]files.File, error) {
	gitconfig, err := files.GuestUserConfig(box.Settings.Identity, facts.HasLFS, record.AllowedRepos(box))
	return readable(map[string][]byte{
		files.Gitconfig: gitconfig, ".bashrc": templates.Bashrc(), ".profile": templates.Profile(),
	}), err
}

// RestoreDotfiles brings back those that are missing if git's have been deleted, as it can't commit without them.
func RestoreDotfiles(ctx context.Context, box *record.Sandbox) error {
	home := safefs.Dir(box.HomeDir())
	if home.Exists(files.Gitconfig) {
		return nil
	}
	facts, err := InspectImage(ctx, box)
	if err != nil {
		return err
	}
	missing, err := dotfiles(box, facts)
	if err != nil {
		return err
	}
	maps.DeleteFunc(missing, func(name string, _ files.File) bool { return home.Exists(name) })
	return files.Write(box.HomeDir(), missing)
}

// noteOrigin says so if a plain `git push` doesn't go where the user's own would.
func noteOrigin(box *record.Sandbox) {
	var names []string
	for _, remote := range box.Source.Remotes {
		names = append(names, remote.Name)
	}
	if box.Source.IsOwnOrigin() && len(names) > 0 {
		box.Host.Report.Note("in the sandbox, origin is your checkout, which has no remote of that name; "+
			"to push to %s, name it: git push %s HEAD", strings.Join(names, " or "), names[0])
	}
}
