package snapshot

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// Paths is a set of paths in the worktree.
type Paths map[string]bool

// Covers reports whether name is one of the paths, or lies below one.
func (p Paths) Covers(name string) bool {
	for ; len(p) > 0 && name != ""; name = name[:max(0, strings.LastIndexByte(name, '/'))] {
		if p[name] {
			return true
		}
	}
	return false
}

// The sections of a snapshot's archive.
const (
	SectionFiles   = "files"   // what differs from the base commit
	SectionDeleted = "deleted" // an empty member for each file of the base that is gone
	SectionPrivate = "git"     // the sandbox's git directory
	SectionAdmin   = "host"    // the host's index, and any rebase under way there
)

// Manifest is what, beside its archive, it takes to bring a checkout back.
type Manifest struct {
	// Base is the commit that holds the files that the archive leaves out.
	Base   string `json:"base"`
	Host   string `json:"host_commit"`
	Synced string `json:"synced_commit"`
	// HostHead is the host worktree's HEAD, if that had left its branch.
	HostHead string `json:"host_head,omitempty"`
	// Dropped names the ignored build output that was not kept.
	Dropped []string `json:"dropped,omitempty"`
	// Umask is the read and execute bits that the user's umask took from the checkout.
	Umask fs.FileMode `json:"umask,omitempty"`

	HostLost bool `json:"-"` // what was saved of the host's git directory names objects that are gone
}

// LessGitFile keeps foundry's own .git file from a walk of the worktree.
func LessGitFile(visit func(safefs.Entry) error) func(safefs.Entry) error {
	return func(entry safefs.Entry) error {
		if entry.Path == ".git" && !entry.Info.IsDir() {
			return nil
		}
		return visit(entry)
	}
}

// Matches reports whether a file has just the content and mode of the commit's.
// A sparse file never does: hashing its holes could take hours, and the commit would bring them back filled.
func Matches(ctx context.Context, e git.Entry, entry safefs.Entry, umask fs.FileMode) (bool, error) {
	sum := sha1.New()
	if git.FormatOf(e.Id) == "sha256" {
		sum = sha256.New()
	}
	switch mode := entry.Info.Mode(); {
	case mode.Type() == fs.ModeSymlink && e.Mode == git.ModeSymlink:
		target, err := entry.Target()
		if err != nil {
			return false, err
		}
		fmt.Fprintf(sum, "blob %d\x00%s", len(target), target)
	case mode.IsRegular() && e.Mode != git.ModeSymlink && e.Mode != git.ModeGitlink && allows(e, mode, umask):
		f, err := entry.Open()
		if err != nil {
			return false, err
		}
		sparse, err := safefs.HasHoles(f, entry.Info.Size())
		if err == nil && !sparse {
			fmt.Fprintf(sum, "blob %d\x00", entry.Info.Size())
			_, err = io.Copy(sum, safefs.Interruptible(ctx, io.LimitReader(f, entry.Info.Size()+1)))
		}
		if err := errors.Join(err, f.Close()); err != nil || sparse {
			return false, err
		}
	default:
		return false, nil
	}
	return hex.EncodeToString(sum.Sum(nil)) == e.Id, nil
}

// allows takes a group's write bit for the umask's doing, not the user's.
func allows(e git.Entry, mode, umask fs.FileMode) bool { return mode.Perm()&^0o020 == e.Perm(umask) }

// HostCommit is where the host's branch stood.
func (s Manifest) HostCommit() string { return cmp.Or(s.Host, s.Synced, s.Base) }
