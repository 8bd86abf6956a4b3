package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"foundry/credentials"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/templates"
	"foundry/worktree"
)

// Seed returns what the sandbox's files begin with.
func (p *Plan) Seed() (seed files.Seed, err error) {
	seed = files.Seed{Mirror: p.base.mirror, Dirty: p.Request.Dirty, Include: p.Config.Include, Copies: p.copies}
	seed.Layout = worktree.Layout{
		Tree: p.base.tree, Branch: p.Box.Branch, Target: p.Box.Target, LFS: p.Runtime.image.HasLFS,
		NoSubmodules: p.Request.NoSubmodules, Transfer: p.Box.Host.Transfer(p.Config), Permit: p.trust.allowsDependency,
	}
	if p.Request.Sparse {
		seed.Layout.Sparse = p.Box.Settings.Workdir
	}
	if seed.Home, err = dotfiles(p.Box, p.Runtime.image, p.userGit); err != nil {
		return seed, err
	}
	setup, err := p.agentSetup()
	if err != nil {
		return seed, err
	}
	if p.AgentPrograms, err = addAgentFiles(seed.Home, setup, p.Box.Host.Report); err != nil {
		return seed, err
	}
	for name, content := range p.registryFiles {
		seed.Home[name] = files.File{Content: content, Mode: 0o600}
	}
	seed.Links = p.images.homeLinks
	noteOrigin(p.Box)
	return seed, nil
}

// dotfiles returns the settings of git, the shell and the package tools.
func dotfiles(box *record.Sandbox, facts image.Facts, own userGit) (map[string]files.File, error) {
	gitconfig, err := files.GuestUserConfig(box.Settings.Identity, own.settings, facts.HasLFS, record.AllowedRepos(box))
	all := map[string][]byte{files.Gitconfig: gitconfig, ".bashrc": templates.Bashrc(), ".profile": templates.Profile()}
	maps.Copy(all, templates.PackageSettings())
	if own.attributes != nil {
		all[gitAttributes] = own.attributes
	}
	return readable(all), err
}

// RestoreDotfiles brings back those that are missing if git's have been deleted, as it can't commit without them.
func RestoreDotfiles(ctx context.Context, box *record.Sandbox, home safefs.Folder) error {
	if home.Exists(files.Gitconfig) {
		return nil
	}
	facts, err := InspectImage(ctx, box)
	if err != nil {
		return err
	}
	// The user's own settings stay out: what is a secret is known only while a sandbox is planned.
	missing, err := dotfiles(box, facts, userGit{})
	if err != nil {
		return err
	}
	for name, file := range missing {
		if !home.Exists(name) {
			err = errors.Join(err, home.WriteFile(name, file.Content, file.Mode))
		}
	}
	return err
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

const guestUser = "dev"

// RenderEtc writes what is mounted read-only. No container may be running.
func RenderEtc(box *record.Sandbox, r Runtime) error {
	ca, err := credentials.EnsureCA(box.Path())
	if err != nil {
		return err
	}
	bundle, err := ca.Bundle(box.HostGetenv)
	if err != nil {
		return err
	}
	javaTrust, err := javaTrustStore(bundle)
	if err != nil {
		return err
	}
	if err := renderRoot(box, r); err != nil {
		return err
	}
	if err := linkAddedPrograms(box); err != nil {
		return err
	}
	if err := errors.Join(renderSigning(box), renderZones(box, r.image)); err != nil {
		return err
	}
	uid, gid := GuestIDs(r.Engine)
	account := fmt.Sprintf("%s:x:%d:%d::%s:%s", guestUser, uid, gid, hostpath.GuestHome, r.image.Shell)
	return WriteEtc(box, map[string][]byte{
		record.GitFileMount: []byte(worktree.GuestGitFile),
		record.IDFile:       []byte(box.ID + "\n"),
		record.CAFile:       bundle,
		javaTrustFile:       javaTrust,
		record.TmuxFile:     templates.TmuxConf(),
		record.PasswdFile:   withAccount(r.image.Passwd, uid, account),
		record.GroupFile:    withAccount(r.image.Group, gid, fmt.Sprintf("%s:x:%d:", guestUser, gid)),
	})
}

// WriteEtc writes files into the folder that the sandbox has read-only. One that runs in volumes needs SendEtc too.
func WriteEtc(box *record.Sandbox, contents map[string][]byte) error {
	return files.Write(box.Path(record.EtcFolder), readable(contents))
}

func readable(contents map[string][]byte) map[string]files.File {
	all := map[string]files.File{}
	for name, content := range contents {
		all[name] = files.File{Content: content, Mode: 0o644}
	}
	return all
}

// withAccount puts entry first in a passwd or group file, where a lookup by id
// finds it. ssh, Node and others fail for an id that has no entry.
func withAccount(file string, id int, entry string) []byte {
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(file), "\n"), func(line string) bool {
		fields := strings.Split(line, ":")
		return len(fields) < 3 || fields[0] == guestUser || id != 0 && fields[2] == strconv.Itoa(id)
	})
	return []byte(strings.Join(append([]string{entry}, lines...), "\n") + "\n")
}
