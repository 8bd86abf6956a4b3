package compose

import (
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/filters"

	"foundry/internal/backend"
)

// The labels that cleanup goes by.
const (
	labelHome = "dev.foundry.home"
	labelID   = "dev.foundry.id"
	labelName = "dev.foundry.name"
	// labelImage marks an image that foundry built, with the home that built it.
	// It is not labelHome, since containers inherit their image's labels.
	labelImage = "dev.foundry.image"
)

// The labels by which `docker compose` knows its own.
const (
	composeProject = "com.docker.compose.project"
	composeService = "com.docker.compose.service"
	composeNetwork = "com.docker.compose.network"
	composeVolume  = "com.docker.compose.volume"
	composeOneOff  = "com.docker.compose.oneoff"
	composeHash    = "com.docker.compose.config-hash"
	composeNumber  = "com.docker.compose.container-number"
	composeDir     = "com.docker.compose.project.working_dir"
	composeFiles   = "com.docker.compose.project.config_files"
)

func labelsOf(owner backend.Owner) types.Labels {
	return types.Labels{labelHome: owner.Home, labelID: owner.ID, labelName: owner.Name}
}

// filterOf narrows a listing as far as the engine can. It has no "or", so Owner.Owns does the rest.
func filterOf(owner backend.Owner) filters.Args {
	label := labelHome + "=" + owner.Home
	if owner.Anyone || owner.ID == "" && owner.FormerHome != "" {
		label = labelHome
	} else if owner.ID != "" {
		label = labelID + "=" + owner.ID
	}
	return filters.NewArgs(filters.Arg("label", label))
}
