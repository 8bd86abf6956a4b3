package features

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// reference is where a Feature comes from. One of its first three fields is set.
type reference struct {
	// folder is from the repository's top.
	folder   string
	url      string
	registry name.Reference
	// name is the same for all its versions.
	name string
}

// parseReference reads a reference in a devcontainer.json that lies in dir.
func parseReference(text, dir string) (reference, error) {
	switch {
	case strings.HasPrefix(text, "./"), strings.HasPrefix(text, "../"):
		folder := path.Join(dir, text)
		if !filepath.IsLocal(folder) || folder == "." {
			return reference{}, errors.New("it has to be a folder inside the repository")
		}
		return reference{folder: folder, name: "./" + folder}, nil
	case strings.Contains(text, "://"):
		if address, err := url.Parse(text); err != nil || address.Scheme != "https" || address.User != nil {
			return reference{}, errors.New("a URL has to begin with https://, and hold no login")
		}
		return reference{url: text, name: text}, nil
	case !strings.ContainsAny(text, "/:@."):
		// Before Features had registries, the common ones went by a word.
		renamed := map[string]string{"golang": "go", "common": "common-utils"}
		text = "ghcr.io/devcontainers/features/" + cmp.Or(renamed[text], text) + ":1"
	}
	// Only a tag has capitals that count.
	end := len(text)
	if at := strings.LastIndexAny(text, ":/"); at >= 0 && text[at] == ':' {
		end = at
	}
	ref, err := name.ParseReference(strings.ToLower(text[:end])+text[end:], name.WithDefaultRegistry(""))
	if err != nil || ref.Context().RegistryStr() == "" {
		return reference{}, errors.New("it is none of REGISTRY/NAMESPACE/ID[:VERSION], an https URL and ./FOLDER")
	}
	return reference{registry: ref, name: ref.Context().Name()}, nil
}
