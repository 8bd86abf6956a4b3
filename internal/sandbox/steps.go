package sandbox

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/worktree"
)

type stepName string

const (
	stepIntent     stepName = "record the intent"
	stepWorktree   stepName = "add the worktree"
	stepSeed       stepName = "seed the files"
	stepEtc        stepName = "write /foundry/etc"
	stepNetwork    stepName = "apply the network"
	stepSpecFile   stepName = "write compose.yaml"
	stepContainer  stepName = "apply the container"
	stepIsolation  stepName = "prove isolation"
	stepSubmodules stepName = "note the submodules"
	stepStart      stepName = "start the container and the gateway"
	stepInstall    stepName = "copy the dependencies"
	stepSetUp      stepName = "set up"
	stepCommit     stepName = "commit"
)

// A step is one part of making a sandbox.
type step struct {
	name stepName
	// after are the steps that are done before this one, and undone after it. The others run beside it.
	after []stepName
	do    func(context.Context, *launch) error
	// undo goes by the record alone, and is safe to repeat or to run when do never has: it also serves
	// destroy, and the next command after a kill. It is nil where an earlier step's undo takes all.
	undo func(context.Context, *launch) error
	// crashPoint, if set, marks the moment after do.
	crashPoint string
}

// lifecycle is how a sandbox is made, and backwards how it is removed. The files are checked out while
// the back end makes the network and the container. The container starts only after both, so that no
// program of the image meets the host at work.
func lifecycle() []step {
	type after = []stepName
	parts := after{stepWorktree, stepEtc, stepNetwork}
	return []step{
		{stepIntent, nil, recordIntent, removeRecord, "claim.recorded"},
		{stepWorktree, after{stepIntent}, addWorktree, removeWorktree, ""},
		{stepSeed, after{stepWorktree}, seedFiles, nil, "new.files"},
		{stepInstall, after{stepSeed}, copyDependencies, nil, ""},
		{stepEtc, after{stepIntent}, writeEtc, nil, ""},
		{stepNetwork, after{stepIntent}, createNetwork, removeResources, "launch.network"},
		{stepSpecFile, after{stepNetwork}, writeSpecFile, nil, ""},
		{stepContainer, parts, createContainer, removeContainers, "launch.container"},
		{stepIsolation, after{stepContainer, stepSeed, stepInstall}, proveIsolation, nil, ""},
		{stepSubmodules, after{stepIsolation, stepSpecFile}, noteSubmodules, nil, ""},
		{stepStart, after{stepIsolation, stepSubmodules}, startWithGateway, stopGateway, ""},
		{stepSetUp, after{stepStart, stepSpecFile}, setUp, nil, "new.launched"},
		{stepCommit, after{stepSetUp}, commit, nil, ""},
	}
}

// only picks steps of the lifecycle, for a sandbox that has what the others make.
func only(names ...stepName) []step {
	return slices.DeleteFunc(lifecycle(), func(s step) bool { return !slices.Contains(names, s.name) })
}

// launch is what the steps work with.
type launch struct {
	box *record.Sandbox
	// plan is set for a new sandbox only.
	plan    *plan.Plan
	engine  backend.Backend
	runtime plan.Runtime
	// secrets is nil to start no gateway.
	secrets credentials.Secrets
	// submodules are those that stepSeed has filled. Other steps read the record meanwhile, so they wait here.
	submodules []worktree.Source
	// installer has what stepInstall leaves to run in the sandbox.
	installer *installer
	// madeContainer says that stepContainer has run.
	madeContainer bool
}

// run does the steps. The first failure cancels the rest, and none is still at work when it returns.
func (l *launch) run(ctx context.Context, steps []step) error {
	group, ctx := errgroup.WithContext(ctx)
	waitsFor := func(s, other step) bool { return slices.Contains(s.after, other.name) }
	inOrder(group, steps, waitsFor, func(i int) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := steps[i].do(ctx, l); err != nil || steps[i].crashPoint == "" {
			return err
		}
		return crashpoint.At(steps[i].crashPoint)
	})
	return group.Wait()
}

// undo takes the steps back. A failure holds up only the undos that have to come after it.
func (l *launch) undo(ctx context.Context, steps []step) error {
	var group errgroup.Group
	failures := make([]error, len(steps))
	waitsFor := func(s, other step) bool { return slices.Contains(other.after, s.name) }
	inOrder(&group, steps, waitsFor, func(i int) error {
		if undo := steps[i].undo; undo != nil {
			failures[i] = undo(ctx, l)
		}
		return failures[i]
	})
	if group.Wait() != nil {
		return errors.Join(failures...)
	}
	return nil
}

// inOrder has group act on each step once it has done so, without an error, on all that the step waits for.
func inOrder(group *errgroup.Group, steps []step, waitsFor func(s, other step) bool, act func(i int) error) {
	over, succeeded := make([]chan struct{}, len(steps)), make([]bool, len(steps))
	for i := range over {
		over[i] = make(chan struct{})
	}
	for i, s := range steps {
		group.Go(func() error {
			defer close(over[i])
			for j, other := range steps {
				if waitsFor(s, other) {
					if <-over[j]; !succeeded[j] {
						return nil
					}
				}
			}
			err := act(i)
			succeeded[i] = err == nil
			return err
		})
	}
}
