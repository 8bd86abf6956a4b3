package sandbox

import "context"

func (m *Manager) recoverMerges(context.Context) error { return nil }
