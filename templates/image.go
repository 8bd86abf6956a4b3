// Package templates holds the files that foundry puts into images and
// sandboxes. It reads and writes no file.
package templates

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the Dockerfile
	"encoding/hex"
	"regexp"
	"strings"

	"foundry/internal/fault"
)

// DefaultBase is the image that the default image is built on.
const DefaultBase = "node:24-bookworm-slim"

//go:embed Dockerfile
var dockerfile string

// DefaultDockerfile returns the default image's Dockerfile, which needs no other file and no build argument, and a
// digest that is fit for a tag. base is a Debian or Ubuntu image, or "" for DefaultBase.
func DefaultDockerfile(base string) (text, digest string, err error) {
	base = cmp.Or(base, DefaultBase)
	// The name must not be read as a further line, or as an option.
	if !regexp.MustCompile(`^[\w\[][\w.:/@\[\]-]*$`).MatchString(base) {
		return "", "", fault.New(fault.Config, "%q is not an image name", base).
			Hint("set build.base_image to a name such as %s", DefaultBase)
	}
	text = strings.Replace(dockerfile, "\nARG BASE\n", "\nARG BASE="+base+"\n", 1)
	sum := sha256.Sum256([]byte(text))
	return text, hex.EncodeToString(sum[:6]), nil
}
