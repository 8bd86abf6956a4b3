// Package templates holds the files that foundry puts into images and
// sandboxes. It reads and writes no file.
package templates

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the Dockerfile
	"encoding/hex"
	"net/url"
	"regexp"
	"strings"

	"foundry/internal/fault"
)

// DefaultBase is the image that the default image is built on.
const DefaultBase = "node:24-bookworm-slim"

//go:embed Dockerfile
var dockerfile string

// ImageOptions vary the default image.
type ImageOptions struct {
	// Base is a Debian or Ubuntu image. Empty means DefaultBase.
	Base string
	// NPMRegistry is where the agents come from. Empty means npm's default.
	NPMRegistry string
	// CABundle holds PEM certificates that npm trusts during the build.
	CABundle []byte
}

// ImageContext returns the files of the default image's build context, which needs no build
// arguments, and a digest that is fit for a tag. The registry and certificates
// only say how to fetch, so they don't count towards the digest.
func ImageContext(opts ImageOptions) (files map[string]string, digest string, err error) {
	opts.Base = cmp.Or(opts.Base, DefaultBase)
	if err := opts.check(); err != nil {
		return nil, "", err
	}
	recipe := strings.Replace(dockerfile, "\nARG BASE\n", "\nARG BASE="+opts.Base+"\n", 1)
	files = map[string]string{
		"Dockerfile": recipe, "npm/ca.pem": string(opts.CABundle), "npm/registry": opts.NPMRegistry,
	}
	sum := sha256.Sum256([]byte(recipe))
	return files, hex.EncodeToString(sum[:6]), nil
}

// check keeps each value from being read as a Dockerfile line or an option.
func (o ImageOptions) check() error {
	if !regexp.MustCompile(`^[\w\[][\w.:/@\[\]-]*$`).MatchString(o.Base) {
		return fault.New(fault.Config, "%q is not an image name", o.Base).
			Hint("set build.base_image to a name such as %s", DefaultBase)
	}
	if o.NPMRegistry == "" {
		return nil
	}
	// The URL is not quoted in errors, because it may hold a password.
	registry, err := url.Parse(o.NPMRegistry)
	if err != nil || registry.Host == "" || (registry.Scheme != "http" && registry.Scheme != "https") {
		return fault.New(fault.Config, "npm's registry is not an http or https URL").
			Hint("check `npm config get registry`")
	}
	if registry.User != nil {
		return fault.New(fault.Config, "the URL of the npm registry %s holds a login, which would stay in the image",
			registry.Host).
			Hint("build with npm_config_registry set to a registry that needs none")
	}
	return nil
}
