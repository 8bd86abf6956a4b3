package files

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"foundry/internal/fileops"
	"foundry/internal/hostpath"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Folders do the work on a sandbox's files that is the same wherever they lie, by package fileops.
type Folders struct {
	checkout worktree.Checkout
	home     string
	// helper leads to a guest that may write the volumes, while nothing runs in the sandbox.
	helper fileops.Dialer
}

// volumeScratch lies in the one volume that the sandbox can't write.
const volumeScratch = worktree.GuestObjects + "/scratch"

// scratch is what stands for a scratch folder of the host's, beside the files.
func (f Folders) scratch(dir string) string {
	if f.checkout.InVolumes() {
		return path.Join(volumeScratch, filepath.Base(dir))
	}
	return dir
}

// ClearScratch removes what a Rewinder or a Backup has kept for dir.
func (f Folders) ClearScratch(ctx context.Context, dir string) error {
	_, err := fileops.Clear.Once(ctx, f.helper, f.scratch(dir))
	return err
}

// Read returns those of names that exist in top, which is hostpath.Workspace or hostpath.GuestHome.
func (f Folders) Read(
	ctx context.Context, top string, limit int64, names ...string,
) (snapshot.ByPath[fileops.File], error) {
	dir := f.home
	if files, _ := worktree.Folders(f.checkout); top == hostpath.Workspace {
		dir = files.Path
	}
	return fileops.ReadFiles.Once(ctx, f.checkout.Volumes, readRequest(dir, limit, names...))
}

func readRequest(dir string, limit int64, names ...string) fileops.ReadRequest {
	return fileops.ReadRequest{Selection: fileops.Selection{Dir: dir, Names: snapshot.PathsOf(names...)}, Limit: limit}
}

// existing returns those of names that exist in dir.
func existing(ctx context.Context, guest fileops.Guest, dir string, names ...string) ([]string, error) {
	found, err := fileops.ReadFiles.Do(ctx, guest, readRequest(dir, 0, names...))
	return slices.DeleteFunc(names, func(name string) bool { _, exists := found[name]; return !exists }), err
}

// ReplaceInHome rewrites the home's settings with pairs of an old and a new text. Nothing may run in the sandbox.
func (f Folders) ReplaceInHome(ctx context.Context, pairs []string) error {
	_, err := fileops.ReplaceText.Once(ctx, f.helper, fileops.ReplaceRequest{Dir: f.home, Pairs: pairs})
	return err
}

// head implements Files.Head.
func (f Folders) head(ctx context.Context) (head Head, err error) {
	c := f.checkout
	err = c.Volumes.With(func(guest fileops.Guest) (err error) {
		if err := worktree.Look(ctx, c, guest); err != nil {
			return err
		}
		if status, unknown := c.SyncStatus(); unknown == nil {
			head.Commit, head.Branch = status.Sandbox, status.Branch
		}
		head.Rebasing = c.Rebasing()
		var request fileops.FingerprintRequest
		if request.Commit, err = c.HostCommit(); err != nil {
			return err
		}
		request.Workspace.Files, request.Workspace.GitDir = worktree.Folders(c)
		head.Fingerprint, err = fileops.Fingerprint.Do(ctx, guest, request)
		return err
	})
	return head, err
}

// syncVolumes makes durable what a guest has written. For shared folders the caller's state.SyncAll does that.
func syncVolumes(ctx context.Context, guest fileops.Guest) error {
	if guest == nil {
		return nil
	}
	all := []string{worktree.GuestWorkspace, worktree.GuestGitDir, worktree.GuestObjects, hostpath.GuestHome}
	_, err := fileops.SyncDisk.Do(ctx, guest, all)
	return err
}
