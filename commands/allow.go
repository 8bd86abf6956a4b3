package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/network"
)

// ruleChange is one of the two things that can be done with a host rule.
type ruleChange struct {
	// list is the rule's key below "network" in a config file.
	list, done  string
	parse       func(string) (network.Rule, error)
	apply, undo func(context.Context, *record.Sandbox, network.Rule) error
}

func allowing() ruleChange {
	return ruleChange{"allow", "allowed", network.ParseAllow, access.Allow, access.RemoveAllow}
}

func denying() ruleChange {
	return ruleChange{"deny", "denied", network.ParseDeny, access.Deny, access.RemoveDeny}
}

type ruleOptions struct {
	change       ruleChange
	save, remove bool
}

func allowCommand(env *Env) *cli.Command {
	return ruleCommand(env, allowing(), "Let a sandbox reach a host")
}

func denyCommand(env *Env) *cli.Command {
	return ruleCommand(env, denying(), "Keep a sandbox from reaching a host")
}

func ruleCommand(env *Env, change ruleChange, usage string) *cli.Command {
	opts := ruleOptions{change: change}
	return &cli.Command{
		Name: change.list, ArgsUsage: "NAME HOST... [flags]", Usage: usage,
		Flags: []cli.Flag{
			toggle(&opts.save, "save", "also add the rule to your config file, for new sandboxes"),
			toggle(&opts.remove, "remove", "take back a rule that was added to this sandbox earlier"),
			env.jsonFlag(),
		},
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(2, many, opts.run),
	}
}

func (opts *ruleOptions) run(ctx context.Context, env *Env, args []string) error {
	change := opts.change
	if opts.remove && opts.save {
		return misusef("--remove doesn't change your config file, so it takes no --save")
	} else if opts.remove {
		change = ruleChange{"remove", "took back", network.ParseDeny, change.undo, nil}
	}
	box, err := env.open(ctx, args[0])
	if err != nil {
		return err
	}
	rules, err := changeRules(ctx, env, box, change, args[1:], opts.save)
	if err == nil && env.JSON {
		env.printer.JSON(struct {
			Sandbox  string         `json:"sandbox"`
			Decision string         `json:"decision"`
			Rules    []network.Rule `json:"rules"`
			Saved    bool           `json:"saved"`
		}{box.Name, change.list, rules, opts.save})
	}
	return err
}

func changeRules(ctx context.Context, env *Env, box *record.Sandbox, change ruleChange, texts []string, save bool) (rules []network.Rule, err error) {
	for _, text := range texts {
		rule, err := change.parse(text)
		if err != nil {
			return nil, fault.New(fault.Usage, "%w", err)
		}
		rules = append(rules, rule)
	}
	for _, rule := range rules {
		if err := change.apply(ctx, box, rule); err != nil {
			return nil, err
		}
		if !env.JSON {
			env.printer.Printf("%s %s in %s\n", change.done, terminal.Escape(rule.String()), box.Name)
		}
		if save {
			if err := editConfig(env, func(editor config.Editor) error { return editor.Add(ctx, "network."+change.list, rule.String()) }); err != nil {
				return nil, err
			}
		}
	}
	return rules, nil
}
