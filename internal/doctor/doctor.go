// Package doctor checks a machine and a sandbox, and repairs what it safely
// can. It is not an API.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"foundry/internal/fault"
	"foundry/internal/record"
)

// Status is the outcome of one check.
type Status string

// The outcomes. Only Fail keeps a report from being ready.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
	// Skipped is a check that can't be made, because of one before it.
	Skipped Status = "skipped"
)

// Check is one line of a report.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Detail may hold a sandbox's text.
	Detail string `json:"detail"`
	// Fix says what to do, for anything but OK and Skipped.
	Fix string `json:"fix,omitempty"`
	// Fixed says that it failed, and was repaired.
	Fixed bool `json:"fixed,omitempty"`

	repair func(context.Context) error
}

// Report is all the checks. Its JSON is a contract.
type Report struct {
	Ready  bool    `json:"ready"`
	Home   string  `json:"home"`
	Checks []Check `json:"checks"`
}

// Options say what to check.
type Options struct {
	// Sandbox, if not nil, is checked after the machine.
	Sandbox     *record.Sandbox
	Fix         bool
	Containment bool
}

// probe makes one check. It names no check itself.
type probe struct {
	name string
	look func(context.Context) Check
}

// Examine runs the checks in order. It fails only if it is interrupted.
func Examine(ctx context.Context, host *record.Host, options Options) (Report, error) {
	report := Report{Home: string(host.Home)}
	run := func(probes []probe) {
		for _, p := range probes {
			report.Checks = append(report.Checks, p.run(ctx, options.Fix))
		}
		report.Ready = !slices.ContainsFunc(report.Checks, func(c Check) bool { return c.Status == Fail })
	}
	run((&machine{manager: host, box: options.Sandbox}).probes())
	if options.Sandbox != nil {
		run((&patient{box: options.Sandbox}).probes())
	}
	if options.Containment && !report.Ready {
		run([]probe{{"containment", func(context.Context) Check { return skipped("other checks have failed") }}})
	} else if options.Containment {
		withSubject(ctx, host, options.Sandbox, run)
	}
	return report, context.Cause(ctx)
}

func (p probe) run(ctx context.Context, fix bool) Check {
	check := p.look(ctx)
	if fix && check.repair != nil {
		if err := check.repair(ctx); err != nil {
			check = failed(fmt.Errorf("%s, and the repair failed: %w", check.Detail, err), check.Fix)
		} else {
			check = p.look(ctx)
			check.Fixed = check.Status == OK
		}
	}
	check.Name = p.name
	return check
}

func ok(format string, args ...any) Check {
	return Check{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func warned(detail, fix string) Check { return Check{Status: Warn, Detail: detail, Fix: fix} }

func skipped(why string) Check { return Check{Status: Skipped, Detail: why} }

// failed prefers the error's own hint to fix.
func failed(err error, fix string) Check {
	if hint := fault.HintOf(err); hint != "" {
		fix = hint
	}
	return Check{Status: Fail, Detail: err.Error(), Fix: fix}
}

func (c Check) repairedBy(repair func(context.Context) error) Check {
	c.repair = repair
	return c
}
