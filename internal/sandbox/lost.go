package sandbox

import (
	"errors"
	"io/fs"

	"foundry/internal/fault"
)

// LostPart names a folder of the sandbox that somebody has deleted, if there is one.
func (b *Sandbox) LostPart() error {
	checkout := b.Checkout()
	for _, part := range [][2]string{
		{"worktree", checkout.Dir()}, {"git directory on the host", checkout.AdminDir()}, {"own git directory", checkout.PrivateDir()},
	} {
		if !exists(part[1]) {
			return fault.New(fault.NotFound, "its %s is gone: %s", part[0], part[1]).
				Hint("`foundry destroy %[1]s && foundry restore %[1]s` makes it again from what is left", b.Name)
		}
	}
	return nil
}

// explainLoss puts the cause in place of a bare "no such file".
func (b *Sandbox) explainLoss(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if lost := b.LostPart(); lost != nil {
			return lost
		}
	}
	return err
}
