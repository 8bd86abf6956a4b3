package sandbox

import "context"

// Recover finishes or undoes the changes to a checkout that killed commands
// have left half made, and says so. Every command begins with it. What can't be
// recovered yet is only a warning here: the commands that need it refuse.
func (m *Manager) Recover(ctx context.Context) {
	steps := []func(context.Context) error{m.recoverMerges, m.recoverRewinds, m.recoverCopies, m.removeStoredKeys}
	for _, recoverKind := range steps {
		if err := recoverKind(ctx); err != nil && ctx.Err() == nil {
			m.Report.Warn("%v", err)
		}
	}
}
