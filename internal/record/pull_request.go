package record

import (
	"foundry/internal/pullrequest"
	"foundry/state"
)

const (
	pullRequestFile    = "pull-request.json"
	pullRequestVersion = 1
)

type storedPullRequest struct {
	Version     int                      `json:"version"`
	PullRequest *pullrequest.PullRequest `json:"pull_request"`
}

// SavePullRequest notes the pull request that a push has opened or found.
func SavePullRequest(box *Sandbox, opened pullrequest.PullRequest) error {
	return state.WriteJSON(box.Path(pullRequestFile), storedPullRequest{pullRequestVersion, &opened})
}

// ReadPullRequest returns the last one that was saved, or nil. It doesn't ask GitHub what became of it.
func ReadPullRequest(box *Sandbox) (*pullrequest.PullRequest, error) {
	stored, err := state.ReadJSONOr(box.Path(pullRequestFile), pullRequestVersion, storedPullRequest{})
	return stored.PullRequest, err
}
