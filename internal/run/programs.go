package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"time"

	"foundry/internal/guest"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// fetchTimeout bounds the wait for a program, which the sandbox could draw out.
const fetchTimeout = 30 * time.Minute

// addition is what came of addProgram. missing says that foundry should add the program and can't, and has said so.
type addition struct{ missing, waited bool }

// afterWait is a failure that followed a fetch, during which the sandbox was open for use.
type afterWait struct{ error }

func (e afterWait) Unwrap() error { return e.error }

// addProgram has a running sandbox fetch a program that it is about to need, so that the user sees the progress.
func addProgram(ctx context.Context, box *record.Sandbox, name string) addition {
	if !slices.Contains(guest.AddedPrograms, name) {
		return addition{}
	}
	ctx, cancel := record.AnswerWithin(ctx, box, fetchTimeout)
	defer cancel()
	client, events := sandbox.Guest(box), &fetchEvents{report: box.Host.Report}
	status, err := client.Run(ctx, guest.Command{
		Args: []string{path.Join(record.GuestBin, name)}, Env: []string{guest.FetchOnly + "=1"}, Dir: "/",
		Stdout: events,
	})
	// An older container has no such program. Any other trouble is for the next command to repair or report.
	missing := errors.Join(err, client.Close()) == nil && status.Code == guest.CodeUnavailable && events.failed
	return addition{missing: missing, waited: events.lines > 0}
}

// fetchEvents reports the lines that guest.FetchOnly makes a program write.
type fetchEvents struct {
	report progress.Reporter
	line   []byte
	lines  int
	failed bool
}

func (f *fetchEvents) Write(data []byte) (int, error) {
	const longestLine, mostLines = 32 << 10, 100
	for part := range bytes.Lines(data) {
		f.line = append(f.line, part[:min(len(part), longestLine-len(f.line))]...)
		if !bytes.HasSuffix(part, []byte("\n")) {
			continue
		}
		var event guest.FetchEvent
		unread := json.Unmarshal(f.line, &event)
		f.line, f.failed = f.line[:0], event.Kind == guest.FetchFailed
		switch {
		case unread != nil, f.lines == mostLines:
		case event.Kind == guest.FetchDetail:
			f.report.Detail(event.Text)
		case event.Kind == guest.FetchStep:
			f.lines++
			f.report.Step("%s", event.Text)
		default:
			f.lines++
			f.report.Warn("%s", event.Text)
		}
	}
	return len(data), nil
}
