package sandbox

import "context"

func (m *Manager) recoverRewinds(context.Context) error { return nil }
