package install

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/worktree"
)

// SendTo is CopyTo for a sandbox whose folders are in volumes, which its guest then writes.
func (e Entry) SendTo(ctx context.Context, client *guest.Client, to Target, outputs bool) (added bool, err error) {
	send := func(from, parent, name string) error {
		place := guest.Destination{Path: []byte(parent + "/"), Name: []byte(name), KeepTimes: true, KeepExisting: true}
		return client.CopyIn(ctx, place, func(w io.Writer) error { return guest.Pack(w, filepath.Join(e.Dir, from)) })
	}
	if err := send(homeFolder, hostpath.GuestHome, "."); err != nil || !outputs {
		return false, err
	}
	var wanted []string
	for _, name := range e.Outputs {
		// The commit may have dropped the folder, or a sparse checkout left it out.
		if parent, err := to.Workspace.Lstat(path.Dir(name)); err == nil && parent.IsDir() {
			wanted, added = append(wanted, name), added || !to.HasPackages(name)
		}
	}
	if len(wanted) > 0 {
		// An output may be a symlink, which Pack follows only at its top. So all go in one copy of their parent.
		place := guest.Destination{Path: []byte(hostpath.Workspace), Name: []byte(".")}
		place.KeepTimes, place.KeepExisting = true, true
		pack := func(w io.Writer) error { return guest.PackOnly(w, filepath.Join(e.Dir, workspaceFolder), wanted) }
		if err := client.CopyIn(ctx, place, pack); err != nil {
			return false, err
		}
	}
	if added || len(e.Outputs) == 0 {
		if err := send(hooksFolder, worktree.GuestGitDir, hooksFolder); err != nil {
			return added, err
		}
	}
	return added, to.ignore(e.Unignored)
}

// ChangedIn is Changed as a sandbox's own git tells it. A lie costs that sandbox alone the right packages.
func (in Inputs) ChangedIn(ctx context.Context, inside git.Repo) (bool, error) {
	ctx, cancel := git.WithGuestTimeout(ctx)
	defer cancel()
	for _, list := range [][]string{
		{"diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules", in.tree.Commit, "--"},
		{"ls-files", "--others", "-z", "--exclude=node_modules", "--exclude=" + VirtualEnv},
	} {
		names, err := inside.Output(ctx, list...)
		if err != nil || slices.ContainsFunc(strings.Split(names, "\x00"), in.covers) {
			return true, err
		}
	}
	return false, nil
}
