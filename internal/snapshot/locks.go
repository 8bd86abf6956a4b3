package snapshot

import (
	"regexp"
	"strings"
)

// gitLock matches the files by which git locks a part of a git directory. It goes by name, and not just by the
// suffix, since a git directory may hold a Cargo.lock that is work.
var gitLock = regexp.MustCompile(`(?s)^((modules|worktrees)/.+/)?(packed-refs\.new|(` +
	`(refs|logs|objects|info|reftable|rebase-merge|rebase-apply|sequencer)/.+|` +
	`[A-Z_]+|index(\.[^/]+)?|next-index-\d+|config(\.worktree)?|packed-refs|shallow|gc\.(pid|log)` +
	`)\.lock)$`)

// isGitLock reports whether a file of an archive is the lock of a git that was at work when it was saved.
// Brought back, it would block git for good.
func isGitLock(section, name string) bool {
	if !strings.HasSuffix(name, ".lock") && !strings.HasSuffix(name, ".new") {
		return false
	}
	if at := strings.LastIndex("/"+name, "/.git/"); at >= 0 {
		return gitLock.MatchString(name[at+len(".git/"):])
	}
	return (section == SectionGitDir || section == SectionHostGitDir) && gitLock.MatchString(name)
}
