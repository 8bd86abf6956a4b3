package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/go-units"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/internal/terminal"
)

// jsonError is how --json prints an error.
type jsonError = fault.Summary

func errorJSON(err error) *jsonError {
	summary := fault.Summarize(err)
	if err != nil {
		summary.Hint = terminal.HintFor(err)
	}
	return summary
}

func plural(n int, noun string) string { return terminal.Plural(n, noun) }

func age(moment time.Time) string { return terminal.Age(moment) }

func size(bytes int64) string { return units.HumanSizeWithPrecision(float64(bytes), 3) }

// printIfJSON prints result if --json was given, and reports whether it did.
func (e *Env) printIfJSON(result any) bool {
	if e.JSON {
		e.printer.JSON(result)
	}
	return e.JSON
}

// printList prints items as JSON, or else their table, or else what there is to say of an empty list.
func printList[Item any](env *Env, items []Item, table terminal.Table, ifEmpty string) {
	switch {
	case env.JSON:
		env.printer.JSON(append([]Item{}, items...))
	case len(items) == 0:
		env.printer.Sayf("%s", ifEmpty)
	default:
		env.printer.Table(table)
	}
}

// endBulk prints the JSON of a command that works on several sandboxes, and fails if any item
// has. Each failure has been printed already, so the last line only counts them.
func endBulk[Item any](ctx context.Context, env *Env, host *record.Host, items []Item, failures []error) error {
	return endCleanup(ctx, env, host, items, failures, sandbox.DestroyReport{})
}

// endCleanup is endBulk with what report says of the engines.
func endCleanup[Item any](
	ctx context.Context, env *Env, host *record.Host, items []Item, failures []error, report sandbox.DestroyReport,
) error {
	failures = slices.DeleteFunc(slices.Clone(failures), func(err error) bool { return err == nil })
	var err error
	if len(failures) == 1 {
		err = failures[0]
	} else if len(failures) > 1 {
		err = fault.New(fault.CodeOf(failures[0]), "%d of %d failed", len(failures), len(items)).
			Hint("%s", terminal.HintFor(failures[0]))
	}
	env.printIfJSON(struct {
		Home      string     `json:"home"`
		Sandboxes []Item     `json:"sandboxes"`
		Unreached []string   `json:"unreached_engines,omitempty"`
		Error     *jsonError `json:"error,omitempty"`
	}{string(host.Home), append([]Item{}, items...), report.Unreached, errorJSON(cmp.Or(err, report.Incomplete))})
	if len(failures) == 1 && ctx.Err() == nil {
		return &exitError{code: exitFailed, cause: report.Incomplete}
	}
	return errors.Join(err, report.Incomplete)
}

// reportFailure prints one item's failure, named unless it names itself.
func reportFailure(env *Env, name string, err error) {
	if errors.Is(err, record.ErrNoSandbox) {
		env.printer.Error(err)
	} else if !errors.Is(err, errInterrupted) {
		env.printer.Error(fmt.Errorf("%s: %w", name, err))
	}
}

// sandboxItem is one sandbox of a bulk start or stop.
type sandboxItem struct {
	record.Info
	Error *jsonError `json:"error,omitempty"`
}

// eachSandbox applies change to the named sandboxes in parallel, and goes on past a failure.
func eachSandbox(ctx context.Context, env *Env, names []string, done string, change func(*record.Sandbox) error) error {
	host, err := env.Host()
	if err != nil {
		return err
	}
	names = distinct(names)
	items, failures := make([]sandboxItem, len(names)), make([]error, len(names))
	sandbox.InParallel(len(names), func(i int) {
		items[i].Info = record.Info{Name: names[i], Status: record.Unknown}
		items[i].Agent.State = record.AgentNone
		box, err := env.open(ctx, names[i])
		if err == nil {
			if err = change(box); env.JSON {
				items[i].Info = status.Describe(ctx, box)
			}
		}
		if failures[i], items[i].Error = err, errorJSON(err); err != nil {
			reportFailure(env, names[i], err)
		} else if !env.JSON {
			env.printer.Printf("%s %s\n", done, box.Name)
		}
	})
	return endBulk(ctx, env, host, items, failures)
}

func distinct(names []string) (unique []string) {
	for _, name := range names {
		if !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
	}
	return unique
}
