package status

import (
	"time"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// noticeFailureFile is named as the gateway's files are, which stay out of the trash.
const noticeFailureFile = "gateway.notice"

// SaveNoticeFailure keeps why a notice wasn't sent, since nobody is there to read it at the time.
func SaveNoticeFailure(box *record.Sandbox, failure error) error {
	return state.WriteFile(box.Path(noticeFailureFile), []byte(failure.Error()), 0o600)
}

// noticeFailure returns the last such failure, unless it is long past or the user has changed their config since.
func noticeFailure(box *record.Sandbox) error {
	const shownFor = time.Hour
	failure, err := safefs.Dir(box.Path()).ReadFile(noticeFailureFile, 64<<10)
	if err != nil {
		return safefs.IgnoreMissing(err)
	}
	settings, err := state.ConfigFile(box.Host.Getenv)
	if err != nil {
		return err
	}
	when := record.ModifiedAfter(time.Time{}, box.Path(noticeFailureFile))
	if when.Before(record.ModifiedAfter(time.Now().Add(-shownFor), settings)) {
		return nil
	}
	return fault.New(fault.Failed, "at %s a notice was not sent: %s", when.Local().Format(time.TimeOnly), failure).
		Hint("check `notify` in %s", settings)
}
