package commands

import (
	"context"
	"errors"
	"strings"

	"foundry/internal/approvals"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/terminal"
)

// newRunner returns the runner of a user's commands. It asks on the terminal, or else through `foundry approvals`.
func newRunner(env *Env, host *record.Host) run.Runner {
	return run.Runner{Ask: func(ctx context.Context, q approvals.Question) (approvals.Answer, error) {
		if env.prompter.CanAsk() {
			return promptForAnswer(ctx, env, q)
		}
		return approvals.Queue{Host: host}.Ask(ctx, q)
	}}
}

// promptForAnswer puts a question on the terminal, until it gets one of its answers. Enter denies.
func promptForAnswer(ctx context.Context, env *Env, q approvals.Question) (approvals.Answer, error) {
	// Setup commands and the tests of compare run side by side, and there is one terminal.
	env.asking.Lock()
	defer env.asking.Unlock()
	description, prompt, yes := describeCommand(env, q), "Allow?", approvals.Once
	if len(q.Command) == 0 {
		description, prompt, yes = "", terminal.Escape("Let "+q.Sandbox+" "+q.Action()+"?"), approvals.ForSandbox
	}
	var labels []string
	for _, answer := range q.Answers {
		labels = append(labels, answer.Label())
	}
	for ; ; description = "" {
		typed, err := env.prompter.AskFresh(ctx, description+prompt+" "+strings.Join(labels, ", ")+":")
		switch typed = strings.ToLower(typed); {
		case errors.Is(err, terminal.ErrDeclined) && len(q.Command) > 0:
			return approvals.Deny, nil // The command needs an answer, even at the end of input.
		case err != nil:
			return "", err
		case typed == "" || typed == "n" || typed == "no":
			return approvals.Deny, nil
		case typed == "y" || typed == "yes":
			return yes, nil
		}
		for _, answer := range q.Answers {
			if typed == string(answer) || strings.Contains(answer.Label(), "["+typed+"]") {
				return answer, nil
			}
		}
	}
}

// describeCommand shows all that an answer would let run.
func describeCommand(env *Env, q approvals.Question) string {
	wish := terminal.Escape(q.Sandbox + " wants to " + q.Action())
	text := env.printer.PaintErr(terminal.Yellow, "foundry:") + " " + wish + "\n"
	for _, line := range q.Details() {
		text += "  " + terminal.Escape(line) + "\n"
	}
	return text
}
