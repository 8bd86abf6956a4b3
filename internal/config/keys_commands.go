package config

import (
	"context"
	"slices"

	"go.yaml.in/yaml/v3"

	"foundry/internal/cmdrule"
)

// Approval holds the settings of approvals.
type Approval struct {
	Policy string `yaml:"policy" scope:"user" enum:"never,on-failure,on-request,untrusted" default:"never"`

	Unconfined cmdrule.Decision `yaml:"unconfined" scope:"order" enum:"prompt,forbid" default:"prompt"`
}

// Commands are rules for commands.
type Commands []cmdrule.Rule

func (c Commands) widens() bool { return c[0].Decision == cmdrule.Allow }

// AddCommand appends a rule to commands, unless it is there already.
func (e Editor) AddCommand(ctx context.Context, rule cmdrule.Rule) error {
	k, err := findKey("commands")
	if err != nil {
		return err
	}
	item := &yaml.Node{}
	if err := item.Encode(rule); err != nil {
		return err
	}
	item.Style = yaml.FlowStyle
	return e.change(ctx, k, &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}})
}

// CommandRules are the rules for commands from every key that can hold one.
func (c Config) CommandRules() []cmdrule.Rule {
	return slices.Concat([]cmdrule.Rule(c.Commands), c.Permissions.commandRules())
}
