package confine

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"runtime"
	"time"

	"foundry/internal/audit"
	"foundry/internal/confine/files"
	"foundry/internal/run"
	"foundry/state"
)

// ReasonQuarantined is the reason of a denial whose file was made, and then moved to quarantine.
const ReasonQuarantined = "quarantined"

// startGuard first clears up after killed runs, whose files would else pass for the user's own.
// The function that it returns ends the guard's journal.
func (c *Executor) startGuard(ctx context.Context, rules files.Rules) (*files.Guard, func() error, error) {
	cache, pending := c.home.Cache("run", "folders"), filepath.Join(RecordDir(c.home), "pending")
	recovered, err := files.Recover(context.WithoutCancel(ctx), pending, cache, newQuarantine(c.home))
	_, reportErr := c.reportFindings(recovered, "was left by a killed run and could run on the host")
	if err != nil || reportErr != nil {
		return nil, nil, errors.Join(err, reportErr)
	}
	guard, err := files.NewGuard(ctx, rules, c.Dir, cache)
	if err != nil {
		return nil, nil, err
	}
	endJournal, err := guard.Begin(pending, filepath.Join(RecordDir(c.home), "scratch"))
	return guard, endJournal, err
}

func (c *Executor) quarantine(ctx context.Context, guard *files.Guard) ([]run.Denial, error) {
	findings, err := guard.Quarantine(ctx, newQuarantine(c.home))
	// On macOS the rules match paths, so they still hold for a replaced file.
	if runtime.GOOS == "linux" {
		for _, path := range findings.Exposed {
			c.report.Warn("%s was replaced from outside meanwhile, and from then on it was not guarded", path)
		}
	}
	denials, reportErr := c.reportFindings(findings, "may not be made by a confined command")
	return denials, errors.Join(err, reportErr)
}

// newQuarantine names a folder, which is made only if something is moved there.
func newQuarantine(home state.Home) string {
	return filepath.Join(QuarantineDir(home), time.Now().UTC().Format(quarantineTime)+rand.Text()[:6])
}

func (c *Executor) reportFindings(findings files.Findings, why string) (denials []run.Denial, err error) {
	for _, move := range findings.Moved {
		c.report.Warn("%s %s, so it was moved to quarantine: %s", move.From, why, move.To)
		detail := movedTo + move.To
		denial := run.Denial{Kind: run.FileDenial, Path: move.From, Reason: ReasonQuarantined, Message: detail}
		denials = append(denials, denial)
		event := audit.Event{Kind: audit.Exec, Denied: true, Reason: denial.Reason, Path: move.From, Detail: detail}
		err = errors.Join(err, audit.Append(RecordDir(c.home), event))
	}
	for _, warning := range findings.Warnings {
		c.report.Warn("%s", warning)
	}
	if len(findings.Moved) > 0 {
		c.report.Note("read what was moved; `foundry quarantine restore %s` puts it back",
			quarantineID(c.home, findings.Moved[0].To))
	}
	return denials, err
}
