package githttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"foundry/internal/git"
)

// largestRequest bounds the wants and haves of one round of a fetch, and the refs of a push.
const largestRequest = 16 << 20

func speaksVersion2(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Git-Protocol"), "version=2")
}

// advertiseFetch begins every fetch with a look at the real remote.
func (s *Server) advertiseFetch(reply *reply, r *http.Request, at route) error {
	remote := s.sandbox.Remote(at.source)
	if _, err := remote.Refresh(r.Context()); err != nil {
		return unreachable(err)
	}
	reply.setType("application/x-git-upload-pack-advertisement")
	if !speaksVersion2(r) {
		if err := announce(reply, uploadPack); err != nil {
			return err
		}
	}
	return remote.Advertise(r.Context(), speaksVersion2(r), reply)
}

func unreachable(err error) error {
	return errors.New("git on the host can't reach this remote: " + git.Explain(err))
}

func announce(to io.Writer, service string) error {
	lines := pktline.NewEncoder(to)
	return errors.Join(lines.Encodef("# service=%s\n", service), lines.Flush())
}

func (s *Server) fetch(reply *reply, r *http.Request, at route) error {
	request, err := readRequest(r, largestRequest)
	if err != nil {
		return err
	}
	reply.setType("application/x-git-upload-pack-result")
	return s.sandbox.Remote(at.source).Upload(r.Context(), speaksVersion2(r), string(request), reply)
}

func readRequest(r *http.Request, limit int) ([]byte, error) {
	body, err := decompressed(r)
	if err != nil {
		return nil, err
	}
	request, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if len(request) > limit {
		return nil, fmt.Errorf("the request is larger than the limit of %d MiB", limit>>20)
	}
	return request, err
}
