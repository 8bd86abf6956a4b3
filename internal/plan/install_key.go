package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"foundry/internal/git"
	"foundry/internal/install"
	"foundry/internal/record"
	"foundry/network"
	"foundry/worktree"
)

// InstallQuery says which cached installs may serve a sandbox for a step. It needs no plan.
func InstallQuery(
	ctx context.Context, box *record.Sandbox, filled []worktree.Source, step install.Step, inputs install.Inputs,
) (install.Query, error) {
	engine, err := box.EngineFacts(ctx)
	if err != nil {
		return install.Query{}, err
	}
	s, q := box.Settings, install.Query{Commit: box.Base, Repo: box.Checkout().Mirror.Work()}
	uid, gid := GuestIDs(engine)
	env := map[string]string{}
	for _, name := range s.Install.Variables {
		env[name] = s.Env[name]
	}
	var submodules []string
	for _, source := range filled {
		submodules = append(submodules, source.Key)
	}
	var tools []string
	for _, tool := range s.Tools {
		tools = append(tools, fmt.Sprint(tool, " ", tool.Source))
	}
	slices.Sort(tools)
	q.Key, err = install.KeyOf(struct {
		Repo, Image, CPU, Dir   string
		UID, GID                int
		Commands                []install.Command
		Tools, Warm, Submodules []string
		Env                     map[string]string
		Inputs                  map[string]git.Entry
	}{
		box.Source.Key, s.ImageID, engine.Arch, step.Dir, uid, gid, step.Commands,
		tools, step.Warm, submodules, env, inputs.Files,
	})
	if err == nil && CheckOnline(box) == nil {
		q.Registries, err = install.KeyOf(struct {
			NPM   string
			Rules []network.Rule
		}{s.Gateway.NPMRegistry, s.Gateway.Registries})
	}
	return q, err
}

// InstallQueryInside is q for the memory that the install has failed in a sandbox itself. That holds only for
// sandboxes which are given no more than this one.
func InstallQueryInside(box *record.Sandbox, q install.Query) (_ install.Query, err error) {
	s := box.Settings
	var grants []string
	for _, grant := range s.Gateway.Grants {
		grants = append(grants, grant.Env)
	}
	access, unsummed := install.KeyOf([][]network.Rule{s.Gateway.Allow, s.Gateway.Deny})
	q.Key, err = install.KeyOf(fmt.Sprint(q.Key, access, grants, s.Env, s.Mounts, s.Git.Read, s.Memory, s.Install))
	return q, errors.Join(unsummed, err)
}

// Pristine returns the commit's files, and whether the sandbox's begin as just those.
func (p *Plan) Pristine() (tree *git.Tree, only bool) {
	return p.base.tree, !p.getsMoreFiles() && len(p.Config.Include) == 0
}
