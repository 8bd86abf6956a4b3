package review

import (
	"fmt"

	"foundry/worktree/update"
)

// UpdateResult describes an update, also one that has failed. Its JSON is a contract.
type UpdateResult struct {
	Name   string      `json:"name"`
	Result update.Kind `json:"result"`
	// Target is the branch to catch up with, and TargetCommit its newest commit.
	Target       string `json:"target"`
	TargetCommit string `json:"target_commit"`
	// From and To are the sandbox's commit before and after.
	From string `json:"from"`
	To   string `json:"to"`
	// Checkpoint is the label of the one that undoes the update, if anything has changed.
	Checkpoint string `json:"checkpoint"`
	// Conflicts, which are the sandbox's text, name the files that have stopped it.
	Conflicts []string `json:"conflicts"`
	Warnings  []string `json:"warnings"`
}

// NotUpdated is the result of an update that has failed before it began.
func NotUpdated(name string) UpdateResult {
	return UpdateResult{Name: name, Result: update.Failed, Conflicts: []string{}, Warnings: []string{}}
}

// String is one line on an update that has succeeded.
func (r UpdateResult) String() string {
	format := map[update.Kind]string{
		update.UpToDate:    "%s is up to date with %s at %.10s",
		update.FastForward: "Moved %s forward to %s at %.10s",
		update.Rebased:     "Rebased %s onto %s at %.10s",
		update.Merged:      "Merged %[2]s at %.10[3]s into %[1]s",
	}[r.Result]
	if format == "" {
		return r.Name + " was not updated"
	}
	return fmt.Sprintf(format, r.Name, r.Target, r.TargetCommit)
}
