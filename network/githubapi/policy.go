// Package githubapi decides which calls to GitHub's API a sandbox may make:
// all reading, comments on its own repository, and pull requests there if the
// user said so. It makes no call itself.
package githubapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Host serves the API.
const Host = "api.github.com"

// Covers reports whether the policy applies to host.
func Covers(host string) bool { return host == Host || host == "uploads.github.com" }

// Policy is stored. Its zero value allows only reading.
type Policy struct {
	// Repo is the sandbox's own repository, as owner/name.
	Repo string `json:"repo,omitempty"`
	// AllowPR allows creating and editing pull requests in Repo.
	AllowPR bool `json:"allow_pr,omitempty"`
}

// Call is a request to the API.
type Call struct {
	Host, Method string
	// URI is the path and query, as they will be sent.
	URI  string
	Body []byte
}

// Permit is an allowed call.
type Permit struct {
	// Body replaces the call's. It is encoded anew, so GitHub can read it only as the policy did.
	Body []byte
	// Nodes are what the call changes. The caller must still pass each through CheckOwner.
	Nodes []Node
}

// Node is something that has a GraphQL id.
type Node struct {
	ID string
	// MustBePullRequest is set where the mutation would change an issue just as well.
	MustBePullRequest bool
}

// Reads reports whether a method is allowed without a Check.
func Reads(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// Check decides on a call that may write. The error says why not.
func (p Policy) Check(call Call) (Permit, error) {
	if call.Host == Host && call.Method == http.MethodPost && call.URI == "/graphql" {
		return p.checkGraphQL(call.Body)
	}
	rest, own := strings.CutPrefix(strings.ToLower(call.URI), "/repos/"+strings.ToLower(p.Repo)+"/")
	if call.Host != Host || p.Repo == "" || !own {
		return Permit{}, p.refusal("this call")
	}
	is := func(pattern string) bool {
		return regexp.MustCompile("^(" + pattern + ")$").MatchString(call.Method + " " + rest)
	}
	var fields []string
	switch {
	case is(`POST (issues/\d+/comments|pulls/\d+/comments(/\d+/replies)?|commits/[0-9a-f]+/comments)`):
		fields = []string{"body", "commit_id", "path", "position", "line", "side",
			"start_line", "start_side", "in_reply_to", "subject_type"}
	case is(`POST pulls|PATCH pulls/\d+`):
		if !p.AllowPR {
			return Permit{}, errNeedsFlag
		}
		fields = []string{"title", "body", "head", "head_repo", "base", "draft", "maintainer_can_modify"}
	case is(`(POST|DELETE) pulls/\d+/requested_reviewers`):
		if !p.AllowPR {
			return Permit{}, errNeedsFlag
		}
		fields = []string{"reviewers", "team_reviewers"}
	default:
		return Permit{}, p.refusal("this call")
	}
	var body map[string]json.RawMessage
	if err := json.Unmarshal(call.Body, &body); err != nil {
		return Permit{}, errors.New("the body of a write to GitHub must be a JSON object")
	}
	for _, field := range slices.Sorted(maps.Keys(body)) {
		if !slices.Contains(fields, field) {
			return Permit{}, p.refusal(fmt.Sprintf("the field %.40q", field))
		}
	}
	encoded, err := json.Marshal(body)
	return Permit{Body: encoded}, err
}

var errNeedsFlag = errors.New("creating and editing pull requests needs a sandbox made with --allow-pr")

func (p Policy) refusal(what string) error {
	if p.Repo == "" {
		return fmt.Errorf("%s is refused: this sandbox may only read from GitHub", what)
	}
	if p.AllowPR {
		const may = "%s is refused: this sandbox may read from GitHub, and comment and edit pull requests in %s"
		return fmt.Errorf(may, what, p.Repo)
	}
	return fmt.Errorf("%s is refused: this sandbox may read from GitHub, and comment on %s", what, p.Repo)
}

// RepoOf returns owner/name for a repository's https URL on github.com, or "".
func RepoOf(url string) string {
	form := regexp.MustCompile(`^https://(?i:(?:www\.|ssh\.)?github\.com)/([\w-]+/[\w.-]+)$`)
	match := form.FindStringSubmatch(strings.TrimSuffix(url, ".git"))
	if match == nil {
		return ""
	}
	return match[1]
}
