package record

import (
	"errors"
	"io/fs"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// LostPart names a folder of the sandbox that somebody has deleted, if there is one.
func (box *Sandbox) LostPart() error {
	checkout := box.Checkout()
	for _, part := range [][2]string{
		{"worktree", checkout.Dir()}, {"git directory on the host", checkout.AdminDir()}, {"own git directory", checkout.PrivateDir()},
	} {
		if !safefs.Exists(part[1]) {
			return fault.New(fault.NotFound, "its %s is gone: %s", part[0], part[1]).
				Hint("`foundry destroy %[1]s && foundry restore %[1]s` makes it again from what is left", box.Name)
		}
	}
	return nil
}

// ExplainLoss puts the cause in place of a bare "no such file".
func (box *Sandbox) ExplainLoss(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if lost := box.LostPart(); lost != nil {
			return lost
		}
	}
	return err
}
