package commands

import (
	"github.com/urfave/cli/v2"

	"foundry/internal/plan"
)

// needsFlags are the flags of new that say what a project needs.
func needsFlags(request *plan.NeedsRequest) []cli.Flag {
	return []cli.Flag{
		toggle(&request.NoDevcontainer, "no-devcontainer", "leave the repository's devcontainer.json out"),
		repeated(&request.ComposeExtra, "compose-extra", "run the services of the compose `FILE` beside the sandbox"),
		repeated(&request.ComposeProfiles, "compose-profile", "also run the services of the compose `PROFILE`"),
		text(&request.PipRequirements, "pip-requirements", "have pip install the repository's `FILE`, or with auto its requirements.txt"),
	}
}
