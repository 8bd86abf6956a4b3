package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
)

// homeEngine is an engine on which the home may have something.
type homeEngine struct {
	backend.Backend
	at backend.Endpoint
	id string
	// used says that the home has made something there, and down why it can't be asked.
	used bool
	down error
}

// homeEngines are the engines that cleanup covers.
type homeEngines []homeEngine

// reachEngines asks, all at once, each engine that the home has used, and the current one.
func reachEngines(ctx context.Context, host *record.Host) (engines homeEngines, err error) {
	used, unread := host.UsedEngines()
	if unread != nil {
		host.Report.Warn("an engine may be left out: %v", unread)
	}
	// A sandbox may be older than that list.
	boxes, err := host.ReadAll()
	if err != nil {
		return nil, err
	}
	for _, box := range boxes {
		used = append(used, box.Docker.Endpoint)
	}
	// The current one leads, since its certificates are the newest.
	current, unfound := host.Driver.Find(host.Getenv)
	for _, at := range append([]backend.Endpoint{current}, used...) {
		same := func(other backend.Endpoint) bool { return other.Host == at.Host }
		if at.Host != "" && !slices.ContainsFunc(engines, func(e homeEngine) bool { return same(e.at) }) {
			engines = append(engines, homeEngine{at: at, used: slices.ContainsFunc(used, same)})
		}
	}
	if unfound != nil && len(engines) == 0 {
		return homeEngines{{down: unfound}}, nil
	} else if unfound != nil {
		host.Report.Warn("the current engine is left out: %v", unfound)
	}
	InParallel(len(engines), func(i int) { engines[i].reach(ctx, host) })
	return engines, context.Cause(ctx)
}

func (e *homeEngine) reach(ctx context.Context, host *record.Host) {
	if e.Backend, e.down = host.EngineAt(ctx, e.at); e.down == nil {
		var facts backend.Facts
		facts, e.down = e.Facts(ctx)
		e.id = facts.ID
	}
}

func (all homeEngines) answering() homeEngines {
	return slices.DeleteFunc(slices.Clone(all), func(e homeEngine) bool { return e.down != nil })
}

// whyDown is nil for an engine that has answered.
func (all homeEngines) whyDown(at backend.Endpoint) (err error) {
	for _, e := range all {
		err = cmp.Or(err, fault.OnlyIf(e.at.Host == at.Host, e.down))
	}
	return err
}

// failure is why none answers: those that the home has used, or else the current one.
func (all homeEngines) failure() (err error) {
	for _, e := range all {
		err = errors.Join(err, fault.OnlyIf(e.used, e.down))
	}
	return cmp.Or(err, all[0].down)
}

// warnOfUnreached names the engines that the home has used, and that cleanup had to leave out.
func (all homeEngines) warnOfUnreached(host *record.Host) (addresses []string) {
	for _, e := range all {
		if e.down == nil || !e.used {
			continue
		}
		addresses = append(addresses, e.at.Host)
		host.Report.Warn("an engine is left out, and may have more to remove: %v", e.down)
		if file := host.EngineFile(e.at); safefs.Exists(file) {
			host.Report.Note("if that engine is gone for good, delete %s", file)
		}
	}
	return addresses
}

// LeftOut is the failure of a cleanup that had to cover every engine, or nil if it has.
func LeftOut(unreached []string) error {
	return fault.OnlyIf(len(unreached) > 0,
		fault.New(fault.Engine, "the cleanup has left out %s", strings.Join(unreached, ", ")).
			Hint("run it again once every engine answers"))
}
