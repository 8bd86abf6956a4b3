package githttp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"foundry/worktree/push"
)

// mostRefs bounds the refs of one push.
const mostRefs = 100

// commands is the part of a push that comes before its pack.
type commands struct {
	updates      []push.Update
	capabilities []string
}

func (c commands) asks(capability string) bool { return slices.Contains(c.capabilities, capability) }

// readCommands reads up to the pack, and no further. It is by hand because go-git's reader knows only SHA-1.
func readCommands(body io.Reader) (request commands, err error) {
	const id = `([0-9a-f]{40}|[0-9a-f]{64})`
	command := regexp.MustCompile(`^` + id + ` ` + id + ` (refs/[^\x00-\x20\x7f]{1,500})$`)
	orNone := func(id string) string {
		if strings.Trim(id, "0") == "" {
			return ""
		}
		return id
	}
	lines := pktline.NewScanner(io.LimitReader(body, largestRequest))
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			return request, nil
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		// Where history ends is for the host's copy to say.
		if strings.HasPrefix(line, "shallow ") {
			continue
		}
		match := command.FindStringSubmatch(line)
		switch {
		case match == nil:
			return request, fmt.Errorf("%.100q is not an update of a ref", line)
		case slices.ContainsFunc(request.updates, func(u push.Update) bool { return u.Ref == match[3] }):
			return request, fmt.Errorf("the push names %q twice", match[3])
		case len(request.updates) == mostRefs:
			return request, fmt.Errorf("a push may have at most %d refs", mostRefs)
		case len(request.updates) == 0:
			request.capabilities = strings.Fields(capabilities)
		}
		update := push.Update{Ref: match[3], Old: orNone(match[1]), New: orNone(match[2])}
		request.updates = append(request.updates, update)
	}
	return request, cmp.Or(lines.Err(), errors.New("the push ends before its list of refs does"))
}
