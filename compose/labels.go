package compose

import (
	"slices"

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

// Owner is whom a resource belongs to. As a filter, an ID is all that counts, for
// a name is used again. Without one it takes what the home has, under Name if that is set.
type Owner struct {
	Home string
	// FormerHome, if set, is another id of the same home. Nothing new gets it as a label.
	FormerHome string
	ID         string
	Name       string
}

// Labels marks a resource as the owner's.
func (o Owner) Labels() types.Labels {
	return types.Labels{labelHome: o.Home, labelID: o.ID, labelName: o.Name}
}

func ownerOf(labels map[string]string) Owner {
	return Owner{Home: labels[labelHome], ID: labels[labelID], Name: labels[labelName]}
}

// filter narrows a listing as far as the engine can. It has no "or", so owns does the rest.
func (o Owner) filter() filters.Args {
	switch {
	case o.ID != "":
		return filters.NewArgs(filters.Arg("label", labelID+"="+o.ID))
	case o.FormerHome != "":
		return filters.NewArgs(filters.Arg("label", labelHome))
	}
	return filters.NewArgs(filters.Arg("label", labelHome+"="+o.Home))
}

func (o Owner) isHome(id string) bool { return id != "" && (id == o.Home || id == o.FormerHome) }

func (o Owner) owns(resource Resource) bool {
	if o.ID != "" {
		return resource.Owner.ID == o.ID
	}
	return o.isHome(resource.Owner.Home) && (o.Name == "" || resource.Owner.Name == o.Name)
}

func (o Owner) own(resources []Resource) []Resource {
	return slices.DeleteFunc(resources, func(resource Resource) bool { return !o.owns(resource) })
}
