package plan

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"foundry/credentials"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/templates"
	"foundry/worktree"
)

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
	uid, gid := GuestIDs(r.Engine)
	return WriteEtc(box, map[string][]byte{
		record.GitFileMount: []byte(worktree.GuestGitFile),
		record.IDFile:       []byte(box.ID + "\n"),
		record.CAFile:       bundle,
		record.TmuxFile:     templates.TmuxConf(),
		record.PasswdFile:   withAccount(r.image.Passwd, uid, fmt.Sprintf("%s:x:%d:%d::%s:%s", guestUser, uid, gid, hostpath.GuestHome, r.image.Shell)),
		record.GroupFile:    withAccount(r.image.Group, gid, fmt.Sprintf("%s:x:%d:", guestUser, gid)),
	})
}

func WriteEtc(box *record.Sandbox, files map[string][]byte) error {
	return writeFiles(box.Path(record.EtcFolder), files)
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

// RenderHome writes the files that a sandbox's home begins with.
func (p *Plan) RenderHome() error {
	if err := renderDotfiles(p.Box, p.Runtime.image); err != nil {
		return err
	}
	return p.renderAgents()
}

// renderDotfiles writes the settings of git and the shell, where the home has none.
func renderDotfiles(box *record.Sandbox, image ImageFacts) error {
	gitconfig, err := files.GuestUserConfig(box.Settings.Identity, image.HasLFS, record.AllowedRepos(box))
	if err != nil {
		return err
	}
	files := map[string][]byte{gitconfigFile: gitconfig, ".bashrc": templates.Bashrc(), ".profile": templates.Profile()}
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return safefs.Dir(box.HomeDir()).Exists(name) })
	return writeFiles(box.HomeDir(), files)
}

// RestoreDotfiles brings those settings back if git's have been deleted, as it can't commit without them.
func RestoreDotfiles(ctx context.Context, box *record.Sandbox) error {
	if safefs.Dir(box.HomeDir()).Exists(gitconfigFile) {
		return nil
	}
	image, err := InspectImage(ctx, box)
	if err != nil {
		return err
	}
	return renderDotfiles(box, image)
}
