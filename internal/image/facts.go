package image

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/state"
)

const factsVersion = 5

// Facts is what a look into an image finds. It is cached by the image's id.
type Facts struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	// CABundle is the real path of the system's certificates.
	CABundle string `json:"ca_bundle"`
	HasLFS   bool   `json:"has_lfs"`
	HasZones bool   `json:"has_zones"`
	// Shell is the one for people, and Sh the path of sh.
	Shell string `json:"shell"`
	Sh    string `json:"sh"`
	// Volumes are the folders that the image declares with VOLUME.
	Volumes []string `json:"volumes"`
	Passwd  string   `json:"passwd"`
	Group   string   `json:"group"`
	// JavaOptions has the image's JAVA_TOOL_OPTIONS, MAVEN_OPTS and GRADLE_OPTS.
	JavaOptions map[string]string `json:"java_variables,omitempty"`
	// GemHome and GemPath are the image's GEM_HOME and GEM_PATH.
	GemHome string `json:"gem_home,omitempty"`
	GemPath string `json:"gem_path,omitempty"`
	Node    Node   `json:"node,omitzero"`
}

// UsualFacts stands in for a look into the image in a dry run, which starts no container.
func UsualFacts() Facts {
	return Facts{
		Path:     "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		CABundle: "/etc/ssl/certs/ca-certificates.crt", Shell: "/bin/bash", Sh: "/bin/sh", HasZones: true,
	}
}

// Probe asks the guest in a bare container of an image for its facts, less the volumes.
// It fails if the image can't run sh and git.
func Probe(ctx context.Context, client *guest.Client) (Facts, error) {
	found, err := client.Image(ctx)
	var node Node
	switch {
	case err != nil:
	case found.Sh == "":
		err = errors.New("sh is not on its PATH")
	case found.Git == "":
		err = errors.New("git is not on its PATH")
	default:
		// This also shows that sh runs, as the guest would in an image for another CPU too.
		node, err = findNode(ctx, client, found.Sh)
	}
	return Facts{
		Path: found.Path, CABundle: found.CABundle, HasLFS: found.GitLFS != "", HasZones: found.HasZones,
		Shell: cmp.Or(found.Bash, found.Sh), Sh: found.Sh, Passwd: found.Passwd, Group: found.Group, Node: node,
	}, err
}

// Inspect returns the facts of the image with that id. It calls look only if the home has not cached them.
func Inspect(ctx context.Context, home state.Home, id string, look func() (Facts, error)) (Facts, error) {
	key := url.PathEscape(strings.TrimPrefix(id, "sha256:"))
	file := home.Cache("images", key+".json")
	var facts Facts
	// A file that can't be read counts as missing, since it can be made again.
	cached := func() bool {
		stored, err := state.ReadJSON[Facts](file, factsVersion)
		facts = stored
		return err == nil && stored.Version == factsVersion
	}
	if cached() {
		return facts, nil
	}
	err := state.WithLock(ctx, home.Lock("image", key), nil, func() (err error) {
		if cached() {
			return nil
		}
		if facts, err = look(); err != nil {
			return err
		}
		facts.Version = factsVersion
		for i, target := range facts.Volumes {
			facts.Volumes[i] = path.Join("/", target)
		}
		// The image chooses this mount point, so it mustn't land in a folder of the host's.
		if bundle := path.Clean(facts.CABundle); !state.Within(bundle, "/etc") && !state.Within(bundle, "/usr") {
			facts.CABundle = UsualFacts().CABundle
		}
		if err := safefs.Dir(filepath.Dir(file)).Make(0o700); err != nil {
			return err
		}
		return state.WriteJSON(file, facts)
	})
	return facts, err
}
