package compose

import (
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/filters"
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

// Owner is whom a resource belongs to. As a filter, an empty ID or Name matches any.
type Owner struct {
	Home string
	ID   string
	Name string
}

// Labels marks a resource as the owner's.
func (o Owner) Labels() types.Labels {
	return types.Labels{labelHome: o.Home, labelID: o.ID, labelName: o.Name}
}

func ownerOf(labels map[string]string) Owner {
	return Owner{labels[labelHome], labels[labelID], labels[labelName]}
}

func (o Owner) filter() filters.Args {
	filter := filters.NewArgs(filters.Arg("label", labelHome+"="+o.Home))
	if o.ID != "" {
		filter.Add("label", labelID+"="+o.ID)
	}
	if o.Name != "" {
		filter.Add("label", labelName+"="+o.Name)
	}
	return filter
}
