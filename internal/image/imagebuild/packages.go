package imagebuild

import (
	"archive/tar"
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
)

const packagesRecipe = `ARG BASE
FROM $BASE
USER root
COPY packages /tmp/packages
RUN set -ef; set -- $(cat /tmp/packages); set +f; rm /tmp/packages; \
    if command -v apt-get >/dev/null; then \
      apt-get update; \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"; \
      rm -rf /var/lib/apt/lists/*; \
    elif command -v apk >/dev/null; then apk add --no-cache "$@"; \
    elif command -v dnf >/dev/null; then dnf install -y "$@"; dnf clean all; \
    else echo "the image has none of apt-get, apk and dnf" >&2; exit 1; fi
`

// WithPackages returns the build that adds system packages to an image.
func WithPackages(imageID string, packages []string) (Packed, error) {
	list := strings.Join(slices.Compact(slices.Sorted(slices.Values(packages))), "\n")
	context, err := PackTexts(map[string]string{DockerfileName: packagesRecipe, "packages": list})
	return Packed{Tar: context, Args: map[string]string{"BASE": imageID}}, err
}

// PackTexts makes a build context of files that foundry wrote. The same files give the same bytes.
func PackTexts(files map[string]string) (context []byte, err error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		err = errors.Join(err, addText(archive, name, files[name]))
	}
	err = errors.Join(err, archive.Close())
	return out.Bytes(), err
}
