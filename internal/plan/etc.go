package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"foundry/credentials"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/record"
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
	account := fmt.Sprintf("%s:x:%d:%d::%s:%s", guestUser, uid, gid, hostpath.GuestHome, r.image.Shell)
	return WriteEtc(box, map[string][]byte{
		record.GitFileMount: []byte(worktree.GuestGitFile),
		record.IDFile:       []byte(box.ID + "\n"),
		record.CAFile:       bundle,
		record.TmuxFile:     templates.TmuxConf(),
		record.PasswdFile:   withAccount(r.image.Passwd, uid, account),
		record.GroupFile:    withAccount(r.image.Group, gid, fmt.Sprintf("%s:x:%d:", guestUser, gid)),
	})
}

// WriteEtc writes files into the folder that the sandbox has read-only.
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
