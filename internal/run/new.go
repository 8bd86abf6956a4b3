package run

import (
	"context"
	"errors"

	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// NewSandbox creates a sandbox and starts the request's command in its session, or else leaves nothing.
// pending is the command if it is left for Attach to run, as BeginSession decides.
func NewSandbox(
	ctx context.Context, host *record.Host, request plan.Request, attaching bool,
) (box *record.Sandbox, pending []string, err error) {
	if box, err = sandbox.Create(ctx, host, request); err != nil || len(request.Command) == 0 {
		return box, nil, err
	}
	begun, err := BeginSession(ctx, box, request.Command, attaching)
	if err != nil {
		// Nothing has run in it, so there is nothing to save.
		undone := sandbox.Destroy(context.WithoutCancel(ctx), box, sandbox.DestroyOptions{Purge: true})
		return nil, nil, errors.Join(err, undone.Err)
	}
	if begun {
		return box, nil, nil
	}
	return box, request.Command, nil
}

// NewSandboxes creates count numbered sandboxes, and returns a sandbox or a failure for each. The first is
// created alone: it fills the caches, and its failure, which would be that of all, is err. Then afterFirst is called.
func NewSandboxes(
	ctx context.Context, host *record.Host, request plan.Request, count int, afterFirst func(),
) (boxes []*record.Sandbox, failures []error, err error) {
	requests, err := plan.FanOut(ctx, host, request, count)
	if err != nil {
		return nil, nil, err
	}
	boxes, failures = make([]*record.Sandbox, count), make([]error, count)
	create := func(i int) { boxes[i], _, failures[i] = NewSandbox(ctx, host, requests[i], false) }
	if create(0); failures[0] != nil {
		return nil, nil, failures[0]
	}
	afterFirst()
	sandbox.InParallel(count-1, func(i int) { create(i + 1) })
	return boxes, failures, nil
}
