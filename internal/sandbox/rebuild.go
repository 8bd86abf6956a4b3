package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/state"
	"foundry/worktree"
)

// Rebuild gives a sandbox new settings and a new container, and runs its set-up again. Its programs end, as with
// Stop. After a failure or Ctrl-C it has the container, the settings and the files that it had.
func Rebuild(ctx context.Context, box *record.Sandbox, amendment plan.Amendment) ([]plan.Change, error) {
	return rebuild(ctx, box, amendment, (*launch).run)
}

// PreviewRebuild says what Rebuild would change. It may fill the caches, and leaves the sandbox as it is.
func PreviewRebuild(ctx context.Context, box *record.Sandbox, amendment plan.Amendment) ([]plan.Change, error) {
	return planRebuild(ctx, box, amendment, func(*plan.Plan, backend.Backend) error { return nil })
}

// runSteps is (*launch).run, unless a test stands between.
type runSteps func(*launch, context.Context, []step) error

func rebuild(ctx context.Context, box *record.Sandbox, amendment plan.Amendment, run runSteps) ([]plan.Change, error) {
	return planRebuild(ctx, box, amendment, func(p *plan.Plan, engine backend.Backend) error {
		r, err := beginRebuild(ctx, p, engine)
		if err != nil {
			return err
		}
		l := &launch{box: p.Box, plan: p, engine: engine, runtime: p.Runtime, secrets: p.Secrets}
		if err = run(l, ctx, r.steps()); err == nil {
			err = run(l, ctx, r.launchSteps())
		}
		if ctx.Err() != nil && !r.Committed {
			err = context.Cause(ctx)
		}
		if !r.Committed {
			return r.rollBack(ctx, err)
		}
		*box = *p.Box // which is r.box too
		p.StoreTrust(ctx)
		if err := errors.Join(err, r.finish(ctx)); err != nil {
			box.Host.Report.Warn("%s is rebuilt, and the next command clears away the old container: %v", box.Name, err)
		}
		SyncOrWarn(ctx, box)
		return nil
	})
}

// planRebuild calls use with the sandbox locked.
func planRebuild(
	ctx context.Context, box *record.Sandbox, amendment plan.Amendment, use func(*plan.Plan, backend.Backend) error,
) (changes []plan.Change, err error) {
	err = Locked(ctx, box, func() error {
		if box.Damage != nil {
			return box.Damage
		}
		engine, err := box.VerifiedEngine(ctx)
		if err := errors.Join(err, box.CheckFolders()); err != nil {
			return err
		}
		return plan.Again(ctx, box, amendment, func(p *plan.Plan) error {
			changes = p.Changes()
			return use(p, engine)
		})
	})
	return changes, err
}

// beginRebuild checks what is left to check, and records the intent.
func beginRebuild(ctx context.Context, p *plan.Plan, engine backend.Backend) (*rebuilding, error) {
	old, host := p.Previous, p.Box.Host
	renamer, err := renamerFor(old, engine)
	if err != nil {
		return nil, err
	}
	// The back end may have finished a killed command's rename only after that command was undone.
	if err := removeAside(ctx, old, engine); err != nil {
		return nil, err
	}
	had, err := engine.List(ctx, old.Owner(), allKinds...)
	if err != nil {
		return nil, err
	}
	r := &rebuilding{box: old, engine: engine, renamer: renamer}
	r.Version, r.Before = rebuildIntentVersion, old.Record
	for _, resource := range had {
		if renamer != nil || resource.Kind != backend.KindContainer {
			r.Had = append(r.Had, resource.Name)
		}
		r.wasRunning = r.wasRunning || resource.Name == string(old.Container()) && resource.Status.Running
	}
	if r.Replaced, err = p.ReplacedContainers(slices.Contains(r.Had, old.ProjectName())); err != nil {
		return nil, err
	}
	if r.wasRunning {
		if err := checkCredentialsStay(old, p.Box); err != nil {
			return nil, err
		}
	}
	if command := p.Request.Command; len(command) > 0 {
		if err := host.Commands.Admit(ctx, old, p.Config, command); err != nil {
			return nil, err
		}
	}
	lines := []string{"Rebuilding " + old.Name}
	for _, change := range p.Changes() {
		lines = append(lines, change.String())
	}
	host.Report.Step("%s", strings.Join(lines, "\n"))
	r.intent, err = state.RecordIntent(ctx, host.Home, worktree.RebuildIntent, old.Name, r.rebuildIntent, nil)
	return r, err
}

// renamerFor is nil on a cluster. A pod goes when it stops, so there is none to set aside, and a start makes it anew.
func renamerFor(box *record.Sandbox, engine backend.Backend) (renamer backend.Renamer, err error) {
	if !box.Docker.OnCluster() {
		renamer, err = backend.As[backend.Renamer](engine)
	}
	return renamer, err
}

// checkCredentialsStay refuses to end a gateway that holds a key which only another shell has.
func checkCredentialsStay(old, rebuilt *record.Sandbox) error {
	for _, grant := range old.Settings.Gateway.Grants {
		same := func(other credentials.Grant) bool { return other.Env == grant.Env }
		fromShell := grant.Provider != "" && grant.From.Env != "" && old.Host.Getenv(grant.From.Env) == ""
		if fromShell && !slices.ContainsFunc(rebuilt.Settings.Gateway.Grants, same) {
			const lost = "%s would lose the credential %s, which is not set here"
			return fault.New(fault.Credential, lost, old.Name, grant.Env).
				Hint("export %s; to go on without it, `foundry stop %s` first", grant.From.Env, old.Name)
		}
	}
	return nil
}

// rollBack undoes the rebuild after its failure, and starts the old container again if that was running.
func (r *rebuilding) rollBack(ctx context.Context, failure error) error {
	// Ctrl-C has cancelled ctx, and that is when cleanup matters most.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	box := r.box
	if err := r.finish(ctx); err != nil {
		return errors.Join(failure, fmt.Errorf("the next command will put %s back as it was: %w", box.Name, err))
	}
	if r.wasRunning {
		if err := warnIfDegraded(box, StartLocked(ctx, box)); err != nil {
			return errors.Join(failure, fmt.Errorf("%s is as it was, but could not start: %w", box.Name, err))
		}
	}
	box.Host.Report.Note("%s is as it was before the rebuild", box.Name)
	return failure
}
