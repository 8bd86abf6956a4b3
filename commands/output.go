package commands

import (
	"fmt"
	"strings"
	"time"

	"github.com/docker/go-units"

	"foundry/internal/fault"
	"foundry/internal/terminal"
)

// jsonError is how --json prints an error.
type jsonError struct {
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
	Hint    string     `json:"hint"`
}

func errorJSON(err error) *jsonError {
	if err == nil {
		return nil
	}
	return &jsonError{fault.CodeOf(err), err.Error(), terminal.HintFor(err)}
}

func plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "x"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// age is a short, rough form of the time since moment.
func age(moment time.Time) string {
	switch since := time.Since(moment); {
	case moment.IsZero():
		return "-"
	case since < time.Minute:
		return fmt.Sprintf("%ds", max(0, int(since.Seconds())))
	case since < time.Hour:
		return fmt.Sprintf("%dm", int(since.Minutes()))
	case since < 48*time.Hour:
		return fmt.Sprintf("%dh", int(since.Hours()))
	default:
		return fmt.Sprintf("%dd", int(since.Hours()/24))
	}
}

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
