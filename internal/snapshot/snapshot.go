// Package snapshot turns a sandbox's files and git directory into an archive and back, and tells when they have
// changed. It treats them as bytes: it runs no program, not even git, and knows nothing of mirrors or containers.
// It is not an API.
package snapshot

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

// The sections of an archive.
const (
	SectionFiles      = "files"   // what differs from the base commit
	SectionDeleted    = "deleted" // an empty member for each file of the base that is gone
	SectionGitDir     = "git"     // the sandbox's git directory
	SectionHostGitDir = "host"    // the host's index, and any rebase under way there
	SectionHome       = "home"
)

// Manifest is what it takes, beside the archive, to bring a checkout back.
type Manifest struct {
	// Base is the commit that holds the files that the archive leaves out.
	Base   string `json:"base"`
	Host   string `json:"host_commit"`
	Synced string `json:"synced_commit"`
	// HostHead is the HEAD of the host's worktree, if that had left its branch.
	HostHead string `json:"host_head,omitempty"`
	// Dropped names the ignored build output that was not kept.
	Dropped []string `json:"dropped,omitempty"`
	// Umask is the read and execute bits that the user's umask took from the checkout.
	Umask fs.FileMode `json:"umask,omitempty"`
	// HostPart, if set, is how many bytes at the archive's start the host has written. A guest has sent the rest, which
	// may fill only folders that a sandbox could write anyway.
	HostPart int64 `json:"host_part,omitempty"`
	// HostLost says that what was saved of the host's git directory names objects that are gone.
	HostLost bool `json:"-"`
}

// HostCommit is where the host's branch stood.
func (m Manifest) HostCommit() string { return cmp.Or(m.Host, m.Synced, m.Base) }

// Umask tells from the mode of a file or folder that git made which read and execute bits the umask took.
func Umask(mode fs.FileMode) fs.FileMode { return ^mode & 0o055 }

// Folder is a folder that a sandbox writes.
type Folder struct {
	Path  string // where this process has it
	Guest string // where the sandbox has it
}

// Blob is a file of a commit.
type Blob struct {
	ID   string
	Mode fs.FileMode // before the umask
}

// Workspace is a sandbox's files, with all that tells its work from ignored build output.
type Workspace struct {
	Files, GitDir Folder
	// Base has the files that need no saving while they are unchanged, by path.
	Base ByPath[Blob]
	// Track, if not nil, adds what git tracks beside Base and the sandbox's index. If it fails, nothing is ignored.
	Track func(*Tracked) error `json:"-"`
}

// Save adds the files to archive, and sets the manifest's Dropped. What lies at or below a path of also is stored
// even if it is ignored build output.
func (w Workspace) Save(ctx context.Context, archive *safefs.Archive, manifest *Manifest, also Paths) error {
	filter, deleted := newFilter(w), maps.Clone(w.Base)
	err := archive.Walk(ctx, w.Files.Path, safefs.Except(isGitFile, func(entry safefs.Entry) error {
		if filter.ignores(entry) && !also.Covers(entry.Path) {
			return nil
		}
		if blob, ok := w.Base[entry.Path]; ok {
			delete(deleted, entry.Path)
			if same, err := blob.matches(ctx, entry, manifest.Umask); same || err != nil {
				return err
			}
		}
		return archive.Add(ctx, SectionFiles, entry)
	}))
	for _, name := range slices.Sorted(maps.Keys(deleted)) {
		if err == nil {
			err = archive.Note(SectionDeleted, name)
		}
	}
	var kept Paths
	kept, manifest.Dropped = filter.decide()
	maps.DeleteFunc(kept, func(name string, _ bool) bool { return also.Covers(name) })
	if err != nil || len(kept) == 0 {
		return err
	}
	return archive.AddTree(ctx, SectionFiles, w.Files.Path, func(entry safefs.Entry) bool { return !kept[entry.Path] })
}

// Unsaved returns the paths that Save passes over. Nothing else may write the files meanwhile.
func (w Workspace) Unsaved(ctx context.Context) (Paths, error) {
	filter, paths := newFilter(w), Paths{}
	err := safefs.WalkUnlocking(ctx, w.Files.Path, safefs.Except(isGitFile, func(entry safefs.Entry) error {
		if filter.ignores(entry) {
			paths[entry.Path] = true
		}
		return nil
	}))
	kept, _ := filter.decide()
	maps.DeleteFunc(paths, func(name string, _ bool) bool { return kept[name] })
	return paths, err
}

// isGitFile picks foundry's own .git file, which is no part of the work.
func isGitFile(entry safefs.Entry) bool { return entry.Path == ".git" && !entry.Info.IsDir() }

// matches reports whether a file has just the content and mode of the blob. A sparse file never does: hashing its
// holes could take hours, and the commit would bring them back filled.
func (b Blob) matches(ctx context.Context, entry safefs.Entry, umask fs.FileMode) (bool, error) {
	sum := b.newHash()
	switch mode := entry.Info.Mode(); {
	case mode.Type() != b.Mode.Type():
		return false, nil
	case mode.Type() == fs.ModeSymlink:
		target, err := entry.Target()
		if err != nil {
			return false, err
		}
		fmt.Fprintf(sum, "blob %d\x00%s", len(target), target)
	// A group's write bit is taken for the umask's doing, and not the user's.
	case mode.IsRegular() && mode.Perm()&^0o020 == b.Mode&^umask:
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
	return hex.EncodeToString(sum.Sum(nil)) == b.ID, nil
}

func (b Blob) newHash() hash.Hash {
	if len(b.ID) == hex.EncodedLen(sha256.Size) {
		return sha256.New()
	}
	return sha1.New()
}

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
