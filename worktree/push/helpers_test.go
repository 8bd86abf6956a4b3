package push

import (
	"foundry/worktree/worktreetest"
)

var (
	noError    = worktreetest.NoError
	newProject = worktreetest.NewProject
)
