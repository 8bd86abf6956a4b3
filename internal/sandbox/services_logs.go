package sandbox

import (
	"context"
	"io"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/record"
)

// ServiceLogs writes what a service has printed, terminal codes and all, and starts nothing.
func ServiceLogs(
	ctx context.Context, box *record.Sandbox, name string, to io.Writer, options backend.LogOptions,
) error {
	if box.Damage != nil {
		return box.Damage
	}
	if names := box.ServiceNames(); len(names) == 0 {
		return fault.New(fault.NotFound, "%s has no services", box.Name).
			Hint("`foundry logs %s` shows the output of its command", box.Name)
	} else if !slices.Contains(names, name) {
		return fault.New(fault.NotFound, "%s has no service %q", box.Name, name).
			Hint("it has %s", strings.Join(names, ", "))
	}
	engine, err := box.VerifiedEngine(ctx)
	if err != nil {
		return err
	}
	reader, err := backend.As[backend.LogReader](engine)
	if err != nil {
		return err
	}
	if found, err := engine.Inspect(ctx, box.ServiceContainer(name)); err != nil {
		return err
	} else if !found.Exists {
		return fault.New(fault.NotFound, "the service %s has no container, and so no output", name).
			Hint("`foundry start %s` makes one", box.Name)
	}
	err = reader.CopyLogs(ctx, box.ServiceContainer(name), to, options)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
