package sandbox

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
)

const (
	stepStop     stepName = "stop the old container"
	stepBackUp   stepName = "back up the files"
	stepSetAside stepName = "set the old container aside"
	stepAmend    stepName = "amend the record and the files"
)

// steps make room for the lifecycle. Their undos take back what that makes, too.
func (r *rebuilding) steps() []step {
	type after = []stepName
	return []step{
		{stepStop, nil, r.stop, nil, "rebuild.stopped"},
		{stepBackUp, after{stepStop}, r.backUp, r.putBack, "rebuild.saved"},
		{stepSetAside, after{stepBackUp}, r.setAside, r.bringBack, "rebuild.aside"},
		{stepAmend, after{stepSetAside}, amend, r.restoreRecord, "rebuild.amended"},
	}
}

// launchSteps are the lifecycle's, less those that make what the sandbox has, and with a commit of their own.
func (r *rebuilding) launchSteps() []step {
	needless := []stepName{stepIntent, stepWorktree, stepSeed, stepCommit}
	if slices.Contains(r.Had, r.box.ProjectName()) {
		needless = append(needless, stepNetwork)
	}
	steps := slices.DeleteFunc(lifecycle(), func(s step) bool { return slices.Contains(needless, s.name) })
	return append(steps, step{stepCommit, only(stepCommit)[0].after, r.commit, nil, "rebuild.committed"})
}

func (r *rebuilding) stop(ctx context.Context, _ *launch) error {
	defer timing.Step(ctx, "stop the old container")()
	return stopPrograms(ctx, r.box, r.engine, UsualGrace)
}

// aside is the name of an old container while its successor is tried.
func aside(id backend.ID) backend.ID { return id + ".before-rebuild" }

func (r *rebuilding) setAside(ctx context.Context, _ *launch) error {
	for _, id := range r.Replaced {
		if slices.Contains(r.Had, string(id)) {
			if err := r.renamer.Rename(ctx, id, aside(id)); err != nil {
				return err
			}
		}
	}
	return nil
}

// bringBack removes what is new, and gives the old containers their names. Nothing runs afterwards.
func (r *rebuilding) bringBack(ctx context.Context, _ *launch) error {
	// A container that a killed command has asked for takes its name a moment before the back end lists it.
	const patience = 10 * time.Second
	for began := time.Now(); ; {
		if err := r.swapBack(ctx); fault.CodeOf(err) != backend.CodeRefused || time.Since(began) > patience {
			return errors.Join(err, serviceSet{r.box, r.engine}.stop(ctx, UsualGrace))
		}
		if err := timing.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func (r *rebuilding) swapBack(ctx context.Context) error {
	now, err := r.engine.List(ctx, r.box.Owner(), allKinds...)
	if err != nil {
		return err
	}
	var waiting []backend.ID
	for _, id := range r.Replaced {
		if slices.ContainsFunc(now, func(found backend.Resource) bool { return found.Name == string(aside(id)) }) {
			waiting = append(waiting, id)
		}
	}
	for _, found := range now {
		isOld := slices.Contains(r.Had, found.Name) && !slices.Contains(waiting, backend.ID(found.Name)) ||
			slices.ContainsFunc(waiting, func(id backend.ID) bool { return found.Name == string(aside(id)) })
		if !isOld {
			err = errors.Join(err, r.engine.Remove(ctx, found))
		}
	}
	for _, id := range waiting {
		if err == nil {
			err = r.renamer.Rename(ctx, aside(id), id)
		}
	}
	return err
}

// removeAside removes the sandbox's old containers.
func removeAside(ctx context.Context, box *record.Sandbox, engine backend.Backend) error {
	all, err := engine.List(ctx, box.Owner(), backend.KindContainer)
	for _, found := range all {
		isService := func(name string) bool { return found.Name == string(box.ServiceContainer(name)) }
		if strings.HasSuffix(found.Name, string(aside(""))) && !slices.ContainsFunc(box.ServiceNames(), isService) {
			err = errors.Join(err, engine.Remove(ctx, found))
		}
	}
	return err
}

// amend stores the new record, and readies the sandbox's folders for it.
func amend(ctx context.Context, l *launch) error {
	box := l.box
	seed, err := l.plan.Additions(ctx)
	if err != nil {
		return err
	}
	// The lifecycle writes these afresh. The command is the session's, and a helper may need the cover at any time.
	stale, err := safefs.Dir(box.Path()).ReadDir(record.EtcFolder)
	err = safefs.IgnoreMissing(err)
	for _, entry := range stale {
		if name := entry.Name(); name != record.CommandFile && name != record.GitFileMount {
			err = errors.Join(err, safefs.Dir(box.Path(record.EtcFolder)).RemoveAll(name))
		}
	}
	if err := errors.Join(err, safefs.Dir(box.Path()).RemoveAll(plan.ServicesFolder), box.Save()); err != nil {
		return err
	}
	return errors.Join(closeForwards(ctx, l.plan), box.Files().Add(ctx, seed))
}

// closeForwards closes the ports that were opened for the project, and that it no longer gets.
func closeForwards(ctx context.Context, p *plan.Plan) error {
	ports, err := Ports(p.Box)
	for _, port := range ports {
		had, has := p.Previous.Settings.Project, p.Box.Settings.Project
		if had.HasOpened(port.Host, port.Sandbox) && !slices.Contains(has.Forwards, port.Sandbox) {
			err = errors.Join(err, gatewayd.RemovePort(ctx, p.Box.Path(), port.Host))
		}
	}
	return err
}

func (r *rebuilding) restoreRecord(ctx context.Context, _ *launch) error {
	if err := StopGateway(ctx, r.box); err != nil {
		return err
	}
	r.box.Record = r.Before
	return r.box.SaveReady()
}

func (r *rebuilding) commit(ctx context.Context, l *launch) error {
	if err := errors.Join(l.box.Touch(), l.box.SaveReady(), context.Cause(ctx)); err != nil {
		return err
	}
	return r.update(func(next *rebuildIntent) { next.Committed = true })
}
