package sandbox

import (
	"context"
	"errors"

	"foundry/internal/install"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// withTarget opens the sandbox's folders for use.
func (i *installer) withTarget(ctx context.Context, use func() error) error {
	return WithFolders(ctx, i.box, func(f Folders) error {
		i.target = install.Target(f)
		return use()
	})
}

// copyEntry reports whether the workspace got anything.
func (i *installer) copyEntry(ctx context.Context, entry install.Entry, outputs bool) (bool, error) {
	if i.box.InVolumes() {
		client := Guest(i.box)
		added, err := entry.SendTo(ctx, client, i.target, outputs)
		return added, errors.Join(err, client.Close())
	}
	checkout := i.box.Checkout()
	return entry.CopyTo(ctx, install.SharedTarget{
		Workspace: safefs.Dir(checkout.Dir()), GitDir: safefs.Dir(checkout.SandboxGitDir()),
		Home: safefs.Dir(i.box.HomeDir()),
	}, outputs)
}

func (i *installer) changed(ctx context.Context, inputs install.Inputs) (bool, error) {
	if !i.box.InVolumes() {
		return inputs.Changed(ctx, safefs.Dir(i.box.Checkout().Dir()))
	}
	inside := OpenGit(i.box)
	changed, err := inputs.ChangedIn(ctx, worktree.SandboxGit(inside))
	return changed, errors.Join(err, inside.Close())
}
