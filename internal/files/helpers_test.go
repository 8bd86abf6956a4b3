package files

import (
	"foundry/worktree/worktreetest"
)

var (
	noError    = worktreetest.NoError
	newProject = worktreetest.NewProject
)
