package mcpserver

import (
	"errors"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/redact"
)

func (s *server) redacted(box *record.Sandbox, text string) (string, error) {
	if !s.Redact {
		return text, nil
	} else if box == nil {
		return redact.Mask(text), nil
	}
	vault, err := redact.Open(box.Path())
	if err != nil {
		return "", err
	}
	return vault.Text(text)
}

func (s *server) redactEach(box *record.Sandbox, texts ...*string) error {
	if !s.Redact {
		return nil
	}
	vault, err := redact.Open(box.Path())
	for i := 0; err == nil && i < len(texts); i++ {
		*texts[i], err = vault.Text(*texts[i])
	}
	return err
}

// redactedAgent allows for a message that was cut short in the middle of a value.
func (s *server) redactedAgent(box *record.Sandbox, agent record.Agent) (_ record.Agent, err error) {
	const ellipsis = "…"
	if start, cut := strings.CutSuffix(agent.Message, ellipsis); cut && s.Redact {
		agent.Message = redact.TrimPartial(start) + ellipsis
	}
	agent.Message, err = s.redacted(box, agent.Message)
	return agent, err
}

// redactedError is for a failure that may quote the sandbox, as a conflict or a set-up does. box may be nil.
func (s *server) redactedError(box *record.Sandbox, failure error) error {
	if failure == nil || !s.Redact || !redact.Finds(explain(failure)) {
		return failure
	}
	summary := fault.Summarize(failure)
	var err, unstored error
	summary.Message, err = s.redacted(box, summary.Message)
	summary.Hint, unstored = s.redacted(box, summary.Hint)
	return errors.Join(summary.Err(), err, unstored)
}
