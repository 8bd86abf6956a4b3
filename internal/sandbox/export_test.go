package sandbox

import (
	"context"
	"slices"

	"foundry/internal/plan"
	"foundry/internal/record"
)

// StepNames lists the steps that CreateAround wraps.
func StepNames() (names []string) {
	for _, s := range lifecycle()[1:] {
		names = append(names, string(s.name))
	}
	return names
}

// Follows reports whether a step waits for another, directly or by way of a third.
func Follows(later, earlier string) bool {
	return slices.ContainsFunc(only(stepName(later))[0].after, func(name stepName) bool {
		return string(name) == earlier || Follows(string(name), earlier)
	})
}

// CreateAround is Create, with each step done by way of around.
func CreateAround(
	ctx context.Context, host *record.Host, request plan.Request, around func(step string, do func() error) error,
) (*record.Sandbox, error) {
	steps := lifecycle()[1:]
	for i, s := range steps {
		steps[i].do = func(ctx context.Context, l *launch) error {
			return around(string(s.name), func() error { return s.do(ctx, l) })
		}
	}
	return create(ctx, host, request, steps)
}

// RebuildAround is Rebuild, with each step done by way of around.
func RebuildAround(
	ctx context.Context, box *record.Sandbox, amendment plan.Amendment, around func(step string, do func() error) error,
) error {
	_, err := rebuild(ctx, box, amendment, func(l *launch, ctx context.Context, steps []step) error {
		for i, s := range steps {
			steps[i].do = func(ctx context.Context, l *launch) error {
				return around(string(s.name), func() error { return s.do(ctx, l) })
			}
		}
		return l.run(ctx, steps)
	})
	return err
}

// TrimUpdateCheckpoints is the last step of Update.
var TrimUpdateCheckpoints = trimUpdateCheckpoints
