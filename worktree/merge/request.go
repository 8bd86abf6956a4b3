package merge

import (
	"foundry/internal/fault"
	"foundry/worktree/diff"
)

// Request says where a sandbox's commits go, and how.
type Request struct {
	// Dir is any folder of the user's checkout.
	Dir    string
	Squash bool
	// BranchOnly makes a branch, called Branch if that is set, and changes no file.
	BranchOnly bool
	Branch     string
	// Message is that of a merge or squash commit. It may be empty.
	Message string
	// Private is a file at the repository's top that is never brought in.
	Private string
	// All asks the caller to commit the sandbox's uncommitted work first.
	All bool
	// LastSynced lets the caller take the last synced commit of a sandbox whose volumes are out of reach.
	LastSynced bool
	// DryRun works out what would happen, and changes nothing.
	DryRun bool
}

// Kind says how a merge ended.
type Kind string

// The kinds of result.
const (
	UpToDate    Kind = "up_to_date"
	FastForward Kind = "fast_forward"
	MergeCommit Kind = "merged"
	Squashed    Kind = "squashed"
	Branched    Kind = "branched"
	Conflicted  Kind = "conflict"
)

// The codes of a merge that didn't go through.
const (
	CodeConflict       fault.Code = "merge_conflict"
	CodeWouldOverwrite fault.Code = "would_overwrite"
)

// Result describes a merge. Its JSON is a contract.
type Result struct {
	Result   Kind   `json:"result"`
	Checkout string `json:"checkout"`
	// Branch is the one that got the commits, and Commit is where it stands now.
	Branch  string          `json:"branch"`
	Commit  string          `json:"commit"`
	Commits []diff.LogEntry `json:"commits"`
	diff.Diff
	Conflicts []string    `json:"conflicts"`
	Risks     []diff.Risk `json:"risks"`
	Warnings  []string    `json:"warnings"`
	// DryRun says that Result is only what would happen.
	DryRun bool `json:"dry_run,omitempty"`
}
