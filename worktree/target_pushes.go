package worktree

import (
	"context"
	"slices"

	"foundry/internal/safefs"
	"foundry/state"
)

// TargetPush says that a sandbox has pushed to its own target. It names the sandbox by its base, so that it also holds
// for forks, which share its commits, and in the trash.
type TargetPush struct {
	Target string `json:"target"`
	Base   string `json:"base"`
}

// targetPushLog is a mirror's target-pushes.json.
type targetPushLog struct {
	Version int          `json:"version"`
	Pushes  []TargetPush `json:"pushes"`
}

const (
	targetPushesFile    = "target-pushes.json"
	targetPushesVersion = 1
)

// TargetPushes lists what NoteTargetPush was told.
func (m *Mirror) TargetPushes() ([]TargetPush, error) {
	log, err := state.ReadJSON[targetPushLog](m.Path(targetPushesFile), targetPushesVersion)
	return log.Pushes, safefs.IgnoreMissing(err)
}

// NoteTargetPush records a push that is about to go out.
func (m *Mirror) NoteTargetPush(ctx context.Context, push TargetPush) error {
	return m.WithLock(ctx, nil, func() error {
		all, err := m.TargetPushes()
		if err != nil || slices.Contains(all, push) {
			return err
		}
		return state.WriteJSON(m.Path(targetPushesFile), targetPushLog{targetPushesVersion, append(all, push)})
	})
}
