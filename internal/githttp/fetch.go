package githttp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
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
	if at.source.Origin == s.sandbox.AllowedRepos().Origin.Origin {
		tips, err := s.sandbox.OfferedRefs(r.Context())
		if err == nil {
			err = remote.Offer(r.Context(), tips)
		}
		if err != nil {
			return errors.New("git on the host can't read the target branch: " + git.Explain(err))
		}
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

const (
	lfsPrefix = "info/lfs/"
	lfsJSON   = "application/vnd.git-lfs+json"
)

// The limits of one batch. git-lfs asks for 100 objects at a time.
const (
	largestBatch     = 1 << 20
	mostBatchObjects = 1000
)

// lfsBatch is a request to Git LFS's batch API, and its answer.
type lfsBatch struct {
	Operation string      `json:"operation,omitempty"`
	Objects   []lfsObject `json:"objects"`
}

type lfsObject struct {
	ID            string             `json:"oid"`
	Size          int64              `json:"size"`
	Authenticated bool               `json:"authenticated,omitempty"`
	Actions       map[string]lfsLink `json:"actions,omitempty"`
}

type lfsLink struct {
	URL string `json:"href"`
}

// serveLFS lets large files be fetched through the user's own git-lfs. It asks for
// no upload: a push that passes the policy takes its files from the sandbox's store.
func (s *Server) serveLFS(reply *reply, r *http.Request, at route) error {
	name, isObject := strings.CutPrefix(strings.TrimPrefix(at.endpoint, lfsPrefix), "objects/")
	switch {
	case !isObject:
		return refuseLFS(reply, http.StatusNotImplemented, "a sandbox can't lock files")
	case name == "batch" && r.Method == http.MethodPost:
		return answerBatch(reply, r, at)
	}
	size, err := strconv.ParseInt(r.URL.Query().Get("size"), 10, 64)
	if err != nil || r.Method != http.MethodGet {
		return refuseLFS(reply, http.StatusBadRequest, "this is not a download that the batch API gave")
	}
	reply.setType("application/octet-stream")
	if err = s.sandbox.Remote(at.source).LargeFile(r.Context(), name, size, reply); err != nil && !reply.begun {
		return refuseLFS(reply, http.StatusUnprocessableEntity, git.Explain(err))
	}
	return err
}

func answerBatch(reply *reply, r *http.Request, at route) error {
	var batch lfsBatch
	request, err := readRequest(r, largestBatch)
	if err := cmp.Or(err, json.Unmarshal(request, &batch)); err != nil {
		return refuseLFS(reply, http.StatusBadRequest, err.Error())
	}
	if len(batch.Objects) > mostBatchObjects {
		return refuseLFS(reply, http.StatusRequestEntityTooLarge,
			fmt.Sprintf("a batch may have at most %d objects", mostBatchObjects))
	}
	download := batch.Operation == "download"
	if !download && !at.takesPushes {
		return refuseLFS(reply, http.StatusUnprocessableEntity, fetchOnly(at))
	}
	for i, object := range batch.Objects {
		if !download {
			break
		}
		link := *r.URL
		link.Path, link.RawPath = strings.TrimSuffix(link.Path, "batch")+object.ID, ""
		link.RawQuery = "size=" + strconv.FormatInt(object.Size, 10)
		batch.Objects[i].Authenticated, batch.Objects[i].Actions = true, map[string]lfsLink{"download": {link.String()}}
	}
	reply.setType(lfsJSON)
	return json.NewEncoder(reply).Encode(lfsBatch{Objects: batch.Objects})
}

func refuseLFS(reply *reply, status int, message string) error {
	reply.setType(lfsJSON)
	reply.w.WriteHeader(status)
	return json.NewEncoder(reply).Encode(struct {
		Message string `json:"message"`
	}{"foundry: " + message})
}
