package commands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/preset"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/status"
)

func parseCount(value string) (int, error) {
	count, err := strconv.Atoi(value)
	if err != nil || count < 1 || count > plan.MostAtOnce {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", value, plan.MostAtOnce)
	}
	return count, nil
}

// onceEach passes on no note or warning twice.
func onceEach(report progress.Reporter) progress.Reporter {
	var said sync.Map
	return func(event progress.Event) {
		if event.Kind == progress.Note || event.Kind == progress.Warning {
			if _, again := said.LoadOrStore(event, true); again {
				return
			}
		}
		report(event)
	}
}

// runFanOut is `new --count`. It goes on past a failure, unless that is the first sandbox's.
func runFanOut(ctx context.Context, env *Env, host *record.Host, opts *newOptions) error {
	if opts.dryRun {
		return fault.New(fault.Usage, "--dry-run shows one sandbox").Hint("leave out --count: the sandboxes differ only in name, branch and subnet")
	}
	host.Report = onceEach(host.Report)
	requests, err := plan.FanOut(ctx, host, opts.request, opts.count)
	if err != nil {
		return err
	}
	boxes, failures := make([]*record.Sandbox, len(requests)), make([]error, len(requests))
	create := func(i int) {
		if boxes[i], failures[i] = sandbox.Create(ctx, host, requests[i]); failures[i] != nil || len(opts.request.Command) == 0 {
			return
		}
		if _, err := run.BeginSession(ctx, boxes[i], opts.request.Command, false); err != nil {
			failures[i] = errors.Join(err, sandbox.Destroy(context.WithoutCancel(ctx), boxes[i], sandbox.DestroyOptions{Purge: true}).Err)
		}
	}
	// The first one alone meets whatever would fail them all, and fills the caches.
	if create(0); failures[0] != nil {
		return failures[0]
	}
	opts.remember(ctx, env, preset.Store{Home: host.Home})
	sandbox.InParallel(len(requests)-1, func(i int) { create(i + 1) })
	var made []*record.Sandbox
	var names []string
	for i, box := range boxes {
		if failures[i] != nil {
			reportFailure(env, fmt.Sprintf("sandbox %d of %d", i+1, len(boxes)), failures[i])
			continue
		}
		made, names = append(made, box), append(names, box.Name)
	}
	if env.JSON {
		env.printer.JSON(status.Infos(ctx, host, made))
	} else {
		env.printer.Printf("%s\n", strings.Join(names, "\n"))
	}
	if len(made) < len(boxes) {
		return fmt.Errorf("only %d of %d sandboxes were made", len(made), len(boxes))
	}
	if len(opts.request.Command) > 0 && !env.JSON {
		env.printer.Sayf("Wait for them with `foundry wait %s`", strings.Join(names, " "))
	}
	return nil
}
