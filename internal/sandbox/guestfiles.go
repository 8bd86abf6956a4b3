package sandbox

import (
	"bytes"
	"fmt"
	"os"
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
	bundle, err := ca.Bundle(b.manager.Getenv)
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
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return safefs.In(dir, func(root *os.Root) error {
		for name, content := range files {
			if err := safefs.Write(root, name, bytes.NewReader(content), 0o644); err != nil {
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
	gitconfig, err := worktree.GuestUserConfig(p.box.Settings.Identity, p.runtime.image.HasLFS, p.box.reach())
	if err != nil {
		return err
	}
	err = writeFiles(p.box.HomeDir(), map[string][]byte{
		".gitconfig": gitconfig,
		".bashrc":    templates.Bashrc(),
		".profile":   templates.Profile(),
	})
	if err != nil {
		return err
	}
	return p.renderAgents()
}
