package sandbox

import (
	"cmp"
	"context"
	"errors"

	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// Folders are those that a sandbox writes, for a look or a small change. All that they hold is hostile.
type Folders struct{ Workspace, GitDir, Home safefs.Folder }

// WithFolders calls use with the sandbox's folders, wherever they lie. It starts no sandbox. Volumes are reached by
// FilesGuest, so only those of a sandbox that runs can be changed.
func WithFolders(ctx context.Context, box *record.Sandbox, use func(Folders) error) error {
	if !box.InVolumes() {
		checkout := box.Checkout()
		return use(Folders{safefs.Dir(checkout.Dir()), safefs.Dir(checkout.SandboxGitDir()), safefs.Dir(box.HomeDir())})
	}
	client := FilesGuest(box)
	workspace, gitDir := client.Folder(ctx, hostpath.Workspace), client.Folder(ctx, worktree.GuestGitDir)
	home := client.Folder(ctx, hostpath.GuestHome)
	err := use(Folders{workspace, gitDir, home})
	return errors.Join(cmp.Or(workspace.Err(), gitDir.Err(), home.Err(), err), client.Close())
}

// HomeOf returns the sandbox's home. One in a volume is reached through client.
func HomeOf(ctx context.Context, box *record.Sandbox, client *guest.Client) safefs.Folder {
	if box.InVolumes() {
		return client.Folder(ctx, hostpath.GuestHome)
	}
	return safefs.Dir(box.HomeDir())
}

// surveyVolumes sums up folders of a sandbox that is InVolumes.
func surveyVolumes(ctx context.Context, box *record.Sandbox, dirs ...string) (guest.FileSurvey, error) {
	client := FilesGuest(box)
	found, err := client.Survey(ctx, dirs...)
	return found, errors.Join(err, client.Close())
}
