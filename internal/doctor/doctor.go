// Package doctor checks a machine and a sandbox, and repairs what it safely
// can. It may not print, and changes nothing that it isn't asked to fix. It is not an API.
package doctor

import (
	"cmp"
	"context"
	"fmt"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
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

// examination is a report in the making.
type examination struct {
	Report
	fix bool
}

// Examine runs the checks in order. It fails only if it is interrupted.
func Examine(ctx context.Context, host *record.Host, options Options) (Report, error) {
	e := &examination{Report{Ready: true, Home: string(host.Home)}, options.Fix}
	e.run(ctx, (&machine{host: host, box: options.Sandbox}).probes())
	if options.Sandbox != nil {
		e.run(ctx, (&sandboxChecks{box: options.Sandbox}).probes())
	}
	switch {
	case !options.Containment:
	case !e.Ready:
		e.add("containment", skipped("other checks have failed"))
	case options.Sandbox != nil:
		e.checkContainment(ctx, options.Sandbox, sandbox.Start(ctx, options.Sandbox))
	default:
		e.checkScratchSandbox(ctx, host)
	}
	return e.Report, context.Cause(ctx)
}

// probe is how a check is made.
type probe struct {
	name  string
	check func(context.Context) Check
}

func (e *examination) run(ctx context.Context, probes []probe) {
	for _, p := range probes {
		check := p.check(ctx)
		if e.fix && check.repair != nil {
			if err := check.repair(ctx); err != nil {
				check = failed(fmt.Errorf("%s, and the repair failed: %w", check.Detail, err), check.Fix)
			} else {
				check = p.check(ctx)
				check.Fixed = check.Status == OK
			}
		}
		e.add(p.name, check)
	}
}

func (e *examination) add(name string, check Check) {
	check.Name = name
	e.Checks, e.Ready = append(e.Checks, check), e.Ready && check.Status != Fail
}

func ok(format string, args ...any) Check {
	return Check{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func warned(detail, fix string) Check { return Check{Status: Warn, Detail: detail, Fix: fix} }

func skipped(why string) Check { return Check{Status: Skipped, Detail: why} }

// failed prefers the error's own hint to fix.
func failed(err error, fix string) Check {
	return Check{Status: Fail, Detail: err.Error(), Fix: cmp.Or(fault.HintOf(err), fix)}
}

// unless is c, or the failure if there is one.
func (c Check) unless(err error, fix string) Check {
	if err != nil {
		return failed(err, fix)
	}
	return c
}

func (c Check) repairedBy(repair func(context.Context) error) Check {
	c.repair = repair
	return c
}
