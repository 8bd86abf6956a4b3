package run

import (
	"errors"

	"foundry/internal/fault"
	"foundry/internal/redact"
)

// prepareRedaction turns tokens back before the rules see the command.
func (e *execution) prepareRedaction() (err error) {
	if e.admitOnly {
		return nil // The caller runs the words as they are.
	}
	if e.Args, err = redact.Restore(e.place.RecordDir, e.Args); err == nil && e.Redact {
		e.vault, err = redact.Open(e.place.RecordDir)
	}
	return err
}

// redactReport covers what foundry itself says: it quotes the command and its output.
func (e *execution) redactReport(failure error) error {
	if e.vault == nil {
		return failure
	}
	var unstored error
	hide := func(text string) string {
		hidden, err := e.vault.Text(text)
		unstored = errors.Join(unstored, err)
		return hidden
	}
	for i := range e.result.Denials {
		denial := &e.result.Denials[i]
		denial.Message, denial.Path = hide(denial.Message), hide(denial.Path)
	}
	if failure != nil {
		if hidden := hide(failure.Error()); hidden != failure.Error() {
			failure = fault.New(fault.CodeOf(failure), "%s", hidden).Hint("%s", hide(fault.HintOf(failure)))
		}
	}
	return errors.Join(failure, unstored)
}
