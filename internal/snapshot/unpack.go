package snapshot

import (
	"context"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/safefs"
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

// Unpack extracts the sections that unpacker has been given, less git's lock files. It returns the names of base that
// the archive neither replaces nor deletes, which the caller takes from the commit.
func Unpack(ctx context.Context, unpacker *safefs.Unpacker, from io.Reader, base iter.Seq[string]) ([]string, error) {
	unchanged := Paths{}
	for name := range base {
		unchanged[name] = true
	}
	unpacker.Skip = isGitLock
	err := unpacker.Unpack(ctx, from, func(section, name string) {
		if section == SectionFiles || section == SectionDeleted {
			delete(unchanged, name)
		}
	})
	return slices.Sorted(maps.Keys(unchanged)), err
}
