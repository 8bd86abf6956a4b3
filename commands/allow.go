package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/network"
)

// groupNetwork is the help's heading for the commands that steer a gateway.
const groupNetwork = "Network and credentials"

const ruleHelp = "HOST is a name, *.example.com, an address or a CIDR range, with an optional :PORT, " +
	`or a group such as group:github. "GET example.com/docs" limits it to methods and a path.`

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

func allowCommand(env *Env) *command {
	return ruleCommand(env, allowing(), &command{
		summary: "Let a sandbox reach a host",
		details: "The rule acts at once, and lasts for the sandbox's life. It takes back a `foundry deny` of the same rule; every other deny still wins.\n\n" + ruleHelp,
		examples: []string{
			"foundry allow login api.example.com", "foundry allow login '*.example.org' --save", "foundry allow login localhost:5432  # a port of the host",
		},
	})
}

func denyCommand(env *Env) *command {
	return ruleCommand(env, denying(), &command{
		summary:  "Keep a sandbox from a host",
		details:  "The rule acts at once, closes open connections, and lasts for the sandbox's life. It beats every allow.\n\n" + ruleHelp,
		examples: []string{"foundry deny login uploads.example.org", "foundry deny login '*'  # cut it off", "foundry deny login '*' --remove"},
	})
}

func ruleCommand(env *Env, change ruleChange, c *command) *command {
	var save, remove bool
	c.name, c.group, c.usage, c.least, c.most, c.json = change.list, groupNetwork, "NAME HOST... [flags]", 2, many, true
	c.flags = []cli.Flag{toggle(&save, "save", "also add it to your config file, for new sandboxes"), toggle(&remove, "remove", "take back such a rule, added to this sandbox earlier")}
	c.run = func(ctx context.Context, args []string) error {
		if remove && save {
			return c.misuse("--remove doesn't change your config file, so it takes no --save")
		} else if remove {
			change = ruleChange{"remove", "took back", network.ParseDeny, change.undo, nil}
		}
		box, err := env.open(ctx, args[0])
		if err != nil {
			return err
		}
		rules, err := env.changeRules(ctx, box, change, args[1:], save)
		if err == nil && env.JSON {
			env.printJSON(struct {
				Sandbox  string         `json:"sandbox"`
				Decision string         `json:"decision"`
				Rules    []network.Rule `json:"rules"`
				Saved    bool           `json:"saved"`
			}{box.Name, change.list, rules, save})
		}
		return err
	}
	return c
}

func (e *Env) changeRules(ctx context.Context, box *record.Sandbox, change ruleChange, texts []string, save bool) (rules []network.Rule, err error) {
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
		if !e.JSON {
			e.printf("%s %s in %s\n", change.done, escape(rule.String()), box.Name)
		}
		if save {
			if err := e.editConfig(func(editor config.Editor) error { return editor.Add(ctx, "network."+change.list, rule.String()) }); err != nil {
				return nil, err
			}
		}
	}
	return rules, nil
}
