package worktree

// What the tests outside the package need of its insides.
var (
	SharesOwner = sharesOwner
)
