package run

import (
	"errors"

	"foundry/internal/fault"
	"foundry/internal/redact"
)

// prepareRedaction turns tokens back before the rules see the command.
func (j *execution) prepareRedaction() (err error) {
	if j.Args, err = redact.Restore(j.Dir, j.Args); err == nil && j.Redact {
		j.vault, err = redact.Open(j.Dir)
	}
	return err
}

// redactReport covers what foundry itself says: it quotes the command and its output.
func (j *execution) redactReport(failure error) error {
	if j.vault == nil {
		return failure
	}
	var unstored error
	hide := func(text string) string {
		hidden, err := j.vault.Text(text)
		unstored = errors.Join(unstored, err)
		return hidden
	}
	for i := range j.result.Denials {
		denial := &j.result.Denials[i]
		denial.Message, denial.Path = hide(denial.Message), hide(denial.Path)
	}
	if failure != nil {
		if hidden := hide(failure.Error()); hidden != failure.Error() {
			failure = fault.New(fault.CodeOf(failure), "%s", hidden).Hint("%s", hide(fault.HintOf(failure)))
		}
	}
	return errors.Join(failure, unstored)
}
