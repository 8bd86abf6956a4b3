package merge

import (
	"foundry/worktree/worktreetest"
)

var (
	noError     = worktreetest.NoError
	wantFailure = worktreetest.WantFailure
	newProject  = worktreetest.NewProject
)
