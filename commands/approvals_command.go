package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
)

func (e *Env) desk() (approvals.Queue, error) {
	host, err := e.Host()
	if err != nil {
		return approvals.Queue{}, err
	}
	return approvals.Queue{Home: host.Home}, nil
}

// waitingCommands lists the questions of exec, run and MCP that have no terminal to be asked on.
func (e *Env) waitingCommands(ctx context.Context, names []string) (items []approval, err error) {
	questions, err := e.desk()
	if err != nil {
		return nil, err
	}
	all, err := questions.List(ctx, names)
	for _, waiting := range all {
		q := waiting.Question
		items = append(items, approval{
			Kind: "command", Sandbox: q.Sandbox, Subject: cmdrule.Quote(q.Command), Waiting: true, Count: 1, Last: waiting.Since,
			Reason: string(q.Topic), Message: "it wants to " + q.Wish(), ID: waiting.ID, Question: &q,
			ask: func(ctx context.Context) error {
				answer, err := e.askAboutCommand(ctx, q)
				if err != nil {
					return err
				}
				return questions.Answer(ctx, waiting.ID, answer)
			},
		})
	}
	return items, err
}

// attendCommands makes commands wait for their answers, and shows them in room, until ctx ends.
func (e *Env) attendCommands(ctx context.Context, names []string, room *waitingRoom, fail func(error)) error {
	questions, err := e.desk()
	if err != nil {
		return err
	}
	leave, err := questions.Attend(ctx, names)
	if err != nil {
		return err
	}
	room.follow("commands", func(show func([]approval)) {
		var err error
		for err == nil && ctx.Err() == nil {
			var items []approval
			items, err = e.waitingCommands(ctx, names)
			show(items)
			time.Sleep(approvals.Poll)
		}
		fail(errors.Join(err, leave()))
	})
	return nil
}

// givenAnswer is the value of --answer.
type givenAnswer struct {
	id     string
	answer approvals.Answer
}

func parseGivenAnswer(value string) (givenAnswer, error) {
	id, answer, ok := strings.Cut(value, "=")
	if !ok || id == "" {
		return givenAnswer{}, fmt.Errorf("%q is not ID=ANSWER, such as k3x7q2mz=once", value)
	}
	return givenAnswer{id, approvals.Answer(answer)}, nil
}

func (e *Env) giveAnswer(ctx context.Context, given givenAnswer) error {
	questions, err := e.desk()
	if err != nil {
		return err
	}
	if err := questions.Answer(ctx, given.id, given.answer); err != nil || !e.JSON {
		return err
	}
	e.printer.JSON(struct {
		ID     string           `json:"id"`
		Answer approvals.Answer `json:"answer"`
	}{given.id, given.answer})
	return nil
}
