package image

import (
	"context"
	"path"
	"strings"

	"foundry/internal/capture"
	"foundry/internal/guest"
)

// Node is an installation of Node that has the headers which native modules are compiled against.
type Node struct {
	// Prefix is the folder that holds include/node.
	Prefix string `json:"prefix"`
	// Version may be only the major one.
	Version string `json:"version"`
}

// nodeScript prints the major version and the prefix of the node on the PATH, or nothing. It doesn't start node.
const nodeScript = `node=$(readlink -f "$(command -v node)") && prefix=${node%/bin/*} &&
while read -r _ name value; do [ "$name" = NODE_MAJOR_VERSION ] && echo "$value $prefix" && break
done <"$prefix/include/node/node_version.h"; true`

// findNode returns the zero Node if the image has none, or only one without headers.
func findNode(ctx context.Context, client *guest.Client, sh string) (Node, error) {
	output := &capture.Head{Limit: 4096}
	command := guest.Command{Args: []string{sh, "-c", nodeScript}, Dir: "/", Stdout: output}
	if err := client.Succeed(ctx, command); err != nil {
		return Node{}, err
	}
	version, prefix, _ := strings.Cut(strings.TrimSpace(string(output.Bytes())), " ")
	if !path.IsAbs(prefix) {
		return Node{}, nil
	}
	return Node{Prefix: prefix, Version: version}, nil
}
