package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/terminal"
)

// askPerson gets the answer to a question about a command: on the terminal, or else from `foundry approvals`.
func (e *Env) askPerson(ctx context.Context, q approvals.Question) (approvals.Answer, error) {
	if e.prompter.CanAsk() {
		return e.askAboutCommand(ctx, q)
	}
	questions, err := e.desk()
	if err != nil {
		return "", err
	}
	return questions.Ask(ctx, q)
}

// questionLines are the labels and texts that describe the command.
func questionLines(q approvals.Question) [][2]string {
	lines := [][2]string{{"command", cmdrule.Quote(q.Command)}, {"folder", q.Folder}}
	for _, variable := range q.Variables {
		lines = append(lines, [2]string{"env", variable})
	}
	for line := range strings.Lines(q.Stdin) {
		lines = append(lines, [2]string{"stdin", strings.TrimSuffix(line, "\n")})
	}
	if q.MoreStdin {
		lines = append(lines, [2]string{"warning", "it may get more on stdin than is shown here"})
	}
	return append(lines, [2]string{"why", q.Reason})
}

// askAboutCommand puts a question on the terminal. Enter and the end of input deny.
func (e *Env) askAboutCommand(ctx context.Context, q approvals.Question) (approvals.Answer, error) {
	e.printer.Clear()
	fmt.Fprintf(e.streams.Err, "%s %s\n", e.printer.PaintErr(terminal.Yellow, "foundry:"), terminal.Escape(q.Sandbox+" wants to "+q.Wish()))
	for _, line := range questionLines(q) {
		if line[1] != "" {
			fmt.Fprintf(e.streams.Err, "  %-8s %s\n", line[0]+":", terminal.Escape(line[1]))
		}
	}
	labels := map[approvals.Answer]string{
		approvals.Once: "[o]nce", approvals.ForSandbox: "for this [s]andbox", approvals.Always: "[a]lways", approvals.Deny: "[d]eny", approvals.Abort: "a[b]ort",
	}
	var offered []string
	for _, answer := range q.Answers {
		offered = append(offered, labels[answer])
	}
	for {
		typed, err := e.prompter.Ask(ctx, "Allow? "+strings.Join(offered, ", ")+":")
		switch typed = strings.ToLower(typed); {
		case errors.Is(err, terminal.ErrDeclined), err == nil && (typed == "" || typed == "n" || typed == "no"):
			return approvals.Deny, nil
		case err != nil:
			return "", err
		case typed == "y" || typed == "yes":
			return approvals.Once, nil
		}
		for _, answer := range q.Answers {
			if typed == string(answer) || strings.Contains(labels[answer], "["+typed+"]") {
				return answer, nil
			}
		}
	}
}
