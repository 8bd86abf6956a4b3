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

// programs is all that the log says of a command. No pattern tells a password
// from another argument, so it holds no argument at all.
func (j *execution) programs() string {
	var names []string
	for _, part := range j.verdict.Parts {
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

func (j *execution) audit(event audit.Event, what string) error {
	event.Detail = j.programs() + ": " + what
	if rule := j.verdict.Rule; rule != nil && !rule.Approved && event.Kind == audit.Exec {
		event.Rule = rule.String()
	}
	// The folder is gone if the sandbox was destroyed meanwhile.
	if err := audit.Append(j.Dir, event); err != nil && (!j.started || !errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

func (j *execution) auditStart() error {
	err := j.audit(audit.Event{Kind: audit.Exec}, "started, "+string(j.Level))
	j.started = true
	return err
}

func (j *execution) auditEnd(failure error) error {
	r := j.result
	if failure != nil {
		return j.audit(audit.Event{Kind: audit.Exec}, "ended with the error "+string(fault.CodeOf(failure)))
	}
	what := fmt.Sprintf("exit code %d after %d ms", r.ExitCode, r.DurationMS)
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{r.TimedOut, "timed out"}, {r.OutOfMemory, "out of memory"}, {r.Truncated, "output cut"},
		{len(r.Denials) > 0, fmt.Sprintf("denials: %d", len(r.Denials))},
	} {
		if note.applies {
			what += ", " + note.text
		}
	}
	return j.audit(audit.Event{Kind: audit.Exec}, what)
}

func (j *execution) auditRefusal(code fault.Code) error {
	reason := string(code)
	if j.verdict.Decision == cmdrule.Forbid {
		reason = "forbidden"
	}
	return j.audit(audit.Event{Kind: audit.Exec, Denied: true, Reason: reason}, reason)
}

func (j *execution) auditAnswer(q approvals.Question, answer approvals.Answer) error {
	event := audit.Event{Kind: audit.Approval, Denied: answer == approvals.Deny || answer == approvals.Abort}
	if q.Topic == approvals.AskHost {
		event.Rule = q.Target
	}
	return j.audit(event, fmt.Sprintf("asked about %s, answered %s", q.Topic, answer))
}
