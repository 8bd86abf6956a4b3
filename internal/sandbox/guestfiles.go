package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"foundry/credentials"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/templates"
	"foundry/worktree"
)

// The host-written folder that a sandbox reads, and its files.
const (
	etcFolder  = "etc"
	coverFile  = "git-cover"
	passwdFile = "passwd"
	groupFile  = "group"
	caFile     = "ca-bundle.pem"
	tmuxFile   = "tmux.conf"
	idFile     = "id"
)

const guestUser = "dev"

// renderEtc writes what is mounted read-only. No container may be running.
func (b *Sandbox) renderEtc(r runtime) error {
	ca, err := credentials.EnsureCA(b.Path())
	if err != nil {
		return err
	}
	bundle, err := ca.Bundle(b.hostGetenv)
	if err != nil {
		return err
	}
	uid, gid := guestIDs(r.engine)
	return b.writeEtc(map[string][]byte{
		coverFile:  []byte(worktree.Cover),
		idFile:     []byte(b.ID + "\n"),
		caFile:     bundle,
		tmuxFile:   templates.TmuxConf(),
		passwdFile: withAccount(r.image.Passwd, uid, fmt.Sprintf("%s:x:%d:%d::%s:%s", guestUser, uid, gid, hostpath.GuestHome, r.image.Shell)),
		groupFile:  withAccount(r.image.Group, gid, fmt.Sprintf("%s:x:%d:", guestUser, gid)),
	})
}

func (b *Sandbox) writeEtc(files map[string][]byte) error {
	return writeFiles(b.Path(etcFolder), files)
}

func writeFiles(dir string, files map[string][]byte) error {
	if err := safefs.Dir(dir).Make(0o755); err != nil {
		return err
	}
	return safefs.In(dir, func(root *safefs.Root) error {
		for name, content := range files {
			if err := root.Write(name, bytes.NewReader(content), 0o644); err != nil {
				return err
			}
		}
		return nil
	})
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

// renderHome writes the files that a sandbox's home begins with.
func (p *Plan) renderHome() error {
	if err := p.box.renderDotfiles(p.runtime.image); err != nil {
		return err
	}
	return p.renderAgents()
}

// renderDotfiles writes the settings of git and the shell, where the home has none.
func (b *Sandbox) renderDotfiles(image imageFacts) error {
	gitconfig, err := worktree.GuestUserConfig(b.Settings.Identity, image.HasLFS, b.reach())
	if err != nil {
		return err
	}
	files := map[string][]byte{gitconfigFile: gitconfig, ".bashrc": templates.Bashrc(), ".profile": templates.Profile()}
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return safefs.Dir(b.HomeDir()).Exists(name) })
	return writeFiles(b.HomeDir(), files)
}

// mendHome brings those settings back if git's have been deleted, as it can't commit without them.
func (b *Sandbox) mendHome(ctx context.Context) error {
	if safefs.Dir(b.HomeDir()).Exists(gitconfigFile) {
		return nil
	}
	image, err := b.imageFacts(ctx)
	if err != nil {
		return err
	}
	return b.renderDotfiles(image)
}
