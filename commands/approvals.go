package commands

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/approvals"
	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/state"
)

type approvalsOptions struct {
	watch bool
	given givenAnswer
}

// givenAnswer is the value of --answer, and its JSON.
type givenAnswer struct {
	ID     string           `json:"id"`
	Answer approvals.Answer `json:"answer"`
}

func approvalsCommand(env *Env) *cli.Command {
	var opts approvalsOptions
	return &cli.Command{
		Name: "approvals", ArgsUsage: "[NAME...] [flags]", Usage: "See what was refused, and allow it",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.watch, "watch,w", "make new requests wait for your answer, until Ctrl-C"),
			parsed(&opts.given, "answer",
				"answer a question, as `ID=ANSWER`: once, sandbox, always, deny, never or abort", parseGivenAnswer),
			env.jsonFlag(),
		},
		Action: env.action(0, many, onHost(opts.run)),
	}
}

func parseGivenAnswer(value string) (givenAnswer, error) {
	id, answer, ok := strings.Cut(value, "=")
	if !ok || id == "" {
		return givenAnswer{}, fmt.Errorf("%q is not ID=ANSWER, such as k3x7q2mz=once", value)
	}
	return givenAnswer{id, approvals.Answer(answer)}, nil
}

func (opts *approvalsOptions) run(ctx context.Context, env *Env, host *record.Host, names []string) error {
	view := approvalsView{env, approvals.Queue{Host: host}}
	if opts.given.ID != "" {
		return view.answer(ctx, opts.given)
	}
	boxes, err := env.openEach(ctx, names)
	if err != nil {
		return err
	}
	if !opts.watch {
		return view.list(ctx, namesOf(boxes))
	}
	begun := func() { env.printer.Sayf("Watching for requests. Ctrl-C ends this.") }
	if err := view.queue.Watch(ctx, namesOf(boxes), begun, view.show); ctx.Err() == nil {
		return err
	}
	return &exitError{code: exitInterrupted}
}

// approvalsView shows the queue to the user, and passes their answers on.
type approvalsView struct {
	env   *Env
	queue approvals.Queue
}

func (v approvalsView) list(ctx context.Context, names []string) error {
	items, err := v.queue.List(ctx, names)
	if err != nil {
		return err
	}
	t := terminal.Table{Headings: []string{"SANDBOX", "KIND", "ASKED FOR", "TIMES", "LAST", "REASON", "ID"}}
	for _, i := range items {
		t.Add(i.Sandbox, i.Kind, i.Subject, strconv.Itoa(i.Count), age(i.Last)+" ago", i.Reason, cmp.Or(i.ID, "-"))
	}
	printList(v.env, items, t, "Nothing has been refused, and nothing waits.")
	if v.env.JSON || len(items) == 0 {
		return nil
	}
	if !v.env.prompter.CanAsk() || !terminal.IsTerminal(v.env.streams.Out) {
		v.env.printer.Sayf("`foundry allow NAME HOST` allows a host, and `foundry audit NAME --denied` says more.")
		return nil
	}
	for _, item := range items {
		if err == nil && item.Question != nil {
			err = v.ask(ctx, item)
		}
	}
	return err
}

// show presents a question that has just arrived, or says how one has ended.
func (v approvalsView) show(ctx context.Context, item approvals.Item) error {
	switch {
	case v.env.JSON:
		return json.NewEncoder(v.env.printer).Encode(item)
	case v.env.prompter.CanAsk() && item.Event == approvals.Asked:
		return v.ask(ctx, item)
	case v.env.prompter.CanAsk():
		return nil // By now the person has answered it, or has been told that it is gone.
	}
	what := "for the host " + item.Subject
	if item.Kind == approvals.KindCommand {
		what = "with the command " + item.Subject + ": " + item.Message
	}
	line := fmt.Sprintf("%s waits %s (--answer %s=once)", item.Sandbox, what, item.ID)
	switch item.Event {
	case approvals.Answered:
		line = fmt.Sprintf("%s was answered: %s", item.ID, item.Answer)
	case approvals.Lapsed:
		line = item.ID + " has lapsed"
	}
	_, err := fmt.Fprintln(v.env.printer, terminal.Escape(line))
	return err
}

// ask puts a question on the terminal. An answer that can't be carried out doesn't keep the others from being asked.
func (v approvalsView) ask(ctx context.Context, item approvals.Item) error {
	answer, err := promptForAnswer(ctx, v.env, *item.Question)
	if err != nil {
		return err
	}
	if err = v.answer(ctx, givenAnswer{item.ID, answer}); err != nil && ctx.Err() == nil {
		v.env.printer.Error(err)
		return nil
	}
	return err
}

// answer gives an answer, and says which rules that has changed.
func (v approvalsView) answer(ctx context.Context, given givenAnswer) error {
	item, err := v.queue.Answer(ctx, given.ID, given.Answer)
	if err == nil && v.env.JSON {
		v.env.printer.JSON(given)
	}
	done := map[approvals.Answer]string{
		approvals.ForSandbox: "allowed", approvals.Always: "allowed", approvals.Never: "denied",
	}[given.Answer]
	if err != nil || v.env.JSON || item.Kind != approvals.KindHost || done == "" {
		return err
	}
	v.env.printer.Resultf("%s %s in %s", done, item.Rule, item.Sandbox)
	if given.Answer == approvals.ForSandbox {
		return nil
	}
	file, err := state.ConfigFile(v.env.Getenv)
	v.env.printer.Sayf("Saved in %s.", file)
	return err
}
