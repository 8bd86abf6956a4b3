package commands

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/approvals"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

// approval is something that a sandbox was refused, or waits for. Its JSON is a contract.
type approval struct {
	Kind    string `json:"kind"`
	Sandbox string `json:"sandbox"`
	// Subject is what was asked for, such as a host. It comes from the sandbox.
	Subject string `json:"subject"`
	// Waiting says that the sandbox is held up until the answer comes.
	Waiting bool      `json:"waiting"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last"`
	Reason  string    `json:"reason"`
	Message string    `json:"message,omitempty"`

	// Host and Rule are for the kind "host". Rule is the allow rule that would lift the refusal, if one can.
	Host string `json:"host,omitempty"`
	Rule string `json:"rule,omitempty"`

	// ID and Question are for the kind "command". The ID is what --answer takes.
	ID       string              `json:"id,omitempty"`
	Question *approvals.Question `json:"question,omitempty"`

	// ask puts it to the user, and acts on the answer. It is nil if no answer could change anything.
	ask func(ctx context.Context) error
}

// approvalSource finds the approvals of one kind.
type approvalSource struct {
	list func(ctx context.Context, box *record.Sandbox) ([]approval, error)
	// watch calls show with all that now waits, after each change. It returns nil
	// when ctx ends or there is nothing to watch, and is then soon called again.
	watch func(ctx context.Context, box *record.Sandbox, show func([]approval)) error
}

func (e *Env) approvalSources() []approvalSource {
	return []approvalSource{{e.refusedHosts, e.watchHosts}}
}

type approvalsOptions struct {
	watch bool
	given givenAnswer
}

func approvalsCommand(env *Env) *cli.Command {
	var opts approvalsOptions
	return &cli.Command{
		Name: "approvals", ArgsUsage: "[NAME...] [flags]", Usage: "See what was refused, and allow it",
		Flags: []cli.Flag{
			toggle(&opts.watch, "watch,w", "make new requests wait for your answer, until Ctrl-C"),
			parsed(&opts.given, "answer",
				"answer a waiting command, as `ID=ANSWER`: once, sandbox, always, deny or abort", parseGivenAnswer),
			env.jsonFlag(),
		},
		BashComplete: env.completeEach(env.sandboxNames),
		Action:       env.action(0, many, opts.run),
	}
}

func (opts *approvalsOptions) run(ctx context.Context, env *Env, names []string) error {
	if opts.given.id != "" {
		return env.giveAnswer(ctx, opts.given)
	}
	if opts.watch {
		return env.watchApprovals(ctx, names)
	}
	return runApprovals(ctx, env, names)
}

// namedOrAll opens the named sandboxes, or with no name all that aren't damaged.
func (e *Env) namedOrAll(ctx context.Context, names []string) (boxes []*record.Sandbox, err error) {
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		boxes, err = sandbox.All(ctx, host)
		return slices.DeleteFunc(boxes, func(box *record.Sandbox) bool { return box.Damage != nil }), err
	}
	for _, name := range distinct(names) {
		box, err := e.open(ctx, name)
		if err != nil {
			return nil, err
		}
		boxes = append(boxes, box)
	}
	return boxes, nil
}

func runApprovals(ctx context.Context, env *Env, names []string) error {
	boxes, err := env.namedOrAll(ctx, names)
	if err != nil {
		return err
	}
	items, err := env.waitingCommands(ctx, names)
	if err != nil {
		return err
	}
	for _, box := range boxes {
		for _, source := range env.approvalSources() {
			found, err := source.list(ctx, box)
			if err != nil {
				return err
			}
			items = append(items, found...)
		}
	}
	if env.JSON {
		env.printer.JSON(append([]approval{}, items...))
		return nil
	}
	if len(items) == 0 {
		env.printer.Sayf("Nothing has been refused, and nothing waits.")
		return nil
	}
	t := terminal.Table{Headings: []string{"SANDBOX", "KIND", "ASKED FOR", "TIMES", "LAST", "REASON"}}
	for _, item := range items {
		t.Add(item.Sandbox, item.Kind, item.Subject, strconv.Itoa(item.Count), age(item.Last)+" ago", item.Reason)
	}
	env.printer.Table(t)
	if !env.prompter.CanAsk() || !terminal.IsTerminal(env.streams.Out) {
		env.printer.Sayf("`foundry allow NAME HOST` allows a host, and `foundry audit NAME --denied` says more.")
		return nil
	}
	for _, item := range items {
		if item.ask != nil {
			if err := env.answer(ctx, item); err != nil {
				return err
			}
		}
	}
	return nil
}
