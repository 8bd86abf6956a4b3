package run

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"foundry/internal/approvals"
	"foundry/internal/audit"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
)

const maxProgramName = 24

// commandLog writes one command's events to the audit log.
type commandLog struct {
	dir       string
	judgement cmdrule.Judgement
	started   bool
	// job is the id of the job that the command is, or 0.
	job int
}

// programs is all that the log says of a command. No pattern tells a password
// from another argument, so it holds no argument at all.
func (l *commandLog) programs() string {
	var names []string
	for _, part := range l.judgement.Parts {
		name := part.Program
		if len(name) > maxProgramName || strings.ContainsFunc(name, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._+-[:", r)
		}) {
			name = "?"
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func (l *commandLog) write(event audit.Event, what string) error {
	event.Detail = l.programs() + ": " + what
	if l.job != 0 {
		event.Detail += fmt.Sprintf(" (job %d)", l.job)
	}
	if rule := l.judgement.Rule; rule != nil && !rule.Approved && event.Kind == audit.Exec {
		event.Rule = rule.String()
	}
	// The folder is gone if the sandbox was destroyed meanwhile.
	if err := audit.Append(l.dir, event); err != nil && (!l.started || !errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

func (l *commandLog) start(how string, level Level) error {
	err := l.write(audit.Event{Kind: audit.Exec}, how+", "+string(level))
	l.started = true
	return err
}

func (l *commandLog) end(r Result, failure error) error {
	for _, cause := range []error{errKilled, errStopped, ErrHungUp} {
		if errors.Is(failure, cause) {
			return l.write(audit.Event{Kind: audit.Exec}, cause.Error())
		}
	}
	if failure != nil {
		return l.write(audit.Event{Kind: audit.Exec}, "ended with the error "+string(fault.CodeOf(failure)))
	}
	what := fmt.Sprintf("exit code %d after %d ms", r.ExitCode, r.DurationMS)
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{r.TimedOut, "timed out"}, {r.OutOfMemory, "out of memory"}, {r.Truncated, "output cut"},
		{r.Stopped, errStopped.Error()}, {len(r.Denials) > 0, fmt.Sprintf("denials: %d", len(r.Denials))},
	} {
		if note.applies {
			what += ", " + note.text
		}
	}
	return l.write(audit.Event{Kind: audit.Exec}, what)
}

func (l *commandLog) refusal(code fault.Code) error {
	reason := string(code)
	if l.judgement.Decision == cmdrule.Forbid {
		reason = "forbidden"
	}
	return l.write(audit.Event{Kind: audit.Exec, Denied: true, Reason: reason}, reason)
}

func (l *commandLog) answer(q approvals.Question, answer approvals.Answer) error {
	event := audit.Event{Kind: audit.Approval, Denied: answer == approvals.Deny || answer == approvals.Abort}
	if q.Topic == approvals.AskHost {
		event.Rule = q.Target
	}
	return l.write(event, fmt.Sprintf("asked about %s, answered %s", q.Topic, answer))
}
