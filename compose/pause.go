package compose

import "context"

// Pause freezes a container's processes.
func (e *Engine) Pause(ctx context.Context, name string) error {
	return e.failure("pause the container", e.api.ContainerPause(ctx, name))
}
