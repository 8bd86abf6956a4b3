package config

import (
	"slices"

	"foundry/internal/cmdrule"
)

// CommandRules are the rules for commands from every key that can hold one.
func (c Config) CommandRules() []cmdrule.Rule {
	return slices.Concat([]cmdrule.Rule(c.Commands), c.Permissions.commandRules())
}
