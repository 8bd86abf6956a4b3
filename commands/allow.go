package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/network"
)

type ruleOptions struct {
	// list is the command's name, and the rule's key below "network" in a config file.
	list, done   string
	parse        func(string) (network.Rule, error)
	apply, undo  func(context.Context, *record.Sandbox, network.Rule) error
	save, remove bool
}

func allowCommand(env *Env) *cli.Command {
	return ruleCommand(env, "Let a sandbox reach a host", &ruleOptions{
		list: "allow", done: "allowed", parse: network.ParseAllow, apply: access.Allow, undo: access.RemoveAllow,
	})
}

func denyCommand(env *Env) *cli.Command {
	return ruleCommand(env, "Keep a sandbox from reaching a host", &ruleOptions{
		list: "deny", done: "denied", parse: network.ParseDeny, apply: access.Deny, undo: access.RemoveDeny,
	})
}

func ruleCommand(env *Env, usage string, opts *ruleOptions) *cli.Command {
	return &cli.Command{
		Name: opts.list, ArgsUsage: "NAME HOST... [flags]", Usage: usage,
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.save, "save", "also add the rule to your config file, for new sandboxes"),
			toggle(&opts.remove, "remove", "take back a rule that was added to this sandbox earlier"),
			env.jsonFlag(),
		},
		Action: env.action(2, many, opts.run),
	}
}

func (opts *ruleOptions) run(ctx context.Context, env *Env, args []string) error {
	if opts.remove && opts.save {
		return misusef("--remove doesn't change your config file, so it takes no --save")
	} else if opts.remove {
		opts.list, opts.done, opts.parse, opts.apply = "remove", "took back", network.ParseDeny, opts.undo
	}
	box, err := env.open(ctx, args[0])
	if err != nil {
		return err
	}
	rules := make([]network.Rule, len(args)-1)
	for i, text := range args[1:] {
		if rules[i], err = opts.parse(text); err != nil {
			return fault.New(fault.Usage, "%w", err)
		}
	}
	for _, rule := range rules {
		if err := opts.apply(ctx, box, rule); err != nil {
			return err
		}
		if !env.JSON {
			env.printer.Resultf("%s %s in %s", opts.done, rule, box.Name)
		}
		if opts.save {
			args := []string{"network." + opts.list, rule.String()}
			if err := new(configEditOptions).add(ctx, env, box.Host, args); err != nil {
				return err
			}
		}
	}
	env.printIfJSON(struct {
		Sandbox  string         `json:"sandbox"`
		Decision string         `json:"decision"`
		Rules    []network.Rule `json:"rules"`
		Saved    bool           `json:"saved"`
	}{box.Name, opts.list, rules, opts.save})
	return nil
}
