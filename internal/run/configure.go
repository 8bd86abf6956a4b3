package run

import (
	"foundry/internal/cmdrule"
	"foundry/internal/config"
	"foundry/state"
)

// Configured returns a pipeline with the policy that settings hold, and that
// saves rules in the user's config file. The caller adds the place.
func Configured(settings config.Config, home state.Home, getenv func(string) string) (Pipeline, error) {
	file, err := state.ConfigFile(getenv)
	return Pipeline{
		Rules: settings.CommandRules(), Approval: Approval(settings.Approval.Policy),
		NoUnconfined: settings.Approval.Unconfined == cmdrule.Forbid,
		SaveRule:     config.Editor{Home: home, Path: file}.AddCommand,
	}, err
}
