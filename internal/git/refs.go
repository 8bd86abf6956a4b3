package git

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

const (
	LargestRefFile    = 4 << 10
	LargestPackedRefs = 64 << 20
)

// head is where a git directory stands. Its branch is empty when HEAD is
// detached, and its commit when the branch is unborn.
type head struct{ Branch, Commit string }

// ReadHead and ReadRef look at git's files without git, which makes the check
// for "nothing has moved" free, and safe on a directory that a sandbox writes.
func ReadHead(gitDir *safefs.Root) (head, error) {
	data, err := gitDir.ReadFile("HEAD", LargestRefFile)
	if err != nil {
		return head{}, err
	}
	value := strings.TrimSpace(string(data))
	if IsObjectID(value) {
		return head{Commit: value}, nil
	}
	branch, ok := strings.CutPrefix(value, "ref: "+Heads)
	if !ok || CheckBranch(branch) != nil {
		return head{}, errors.New("HEAD names neither a branch nor a commit")
	}
	commit, err := ReadRef(gitDir, Heads+branch)
	return head{branch, commit}, err
}

// ReadRef returns "" for a ref that doesn't exist.
func ReadRef(gitDir *safefs.Root, name string) (string, error) {
	data, err := gitDir.ReadFile(name, LargestRefFile)
	id := strings.TrimSpace(string(data))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = gitDir.ReadFile("packed-refs", LargestPackedRefs)
		before, _, found := strings.Cut(string(data), " "+name+"\n")
		if errors.Is(err, fs.ErrNotExist) || err == nil && !found {
			return "", nil
		}
		id = before[strings.LastIndexByte(before, '\n')+1:]
	}
	if err != nil {
		return "", err
	}
	if !IsObjectID(id) {
		return "", fmt.Errorf("%s names no commit", name)
	}
	return id, nil
}

// UnderWay names the operation that a git directory is in the middle of, if any.
func UnderWay(gitDir *safefs.Root) string {
	for _, mark := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if _, err := gitDir.Lstat(mark[0]); err == nil {
			return mark[1]
		}
	}
	return ""
}

func RemoveIfStale(lock string) error {
	const stale = 8 * time.Second
	info, err := safefs.Dir(filepath.Dir(lock)).Lstat(filepath.Base(lock))
	if err == nil && time.Since(info.ModTime()) > stale {
		return safefs.RemoveIfPresent(lock)
	}
	return nil
}

// RemoveRefLocks clears what a killed git left below dir. The caller holds a
// lock that keeps every other writer of dir away.
func RemoveRefLocks(dir string) error {
	var sweep func(folder *safefs.Root, skip string) error
	sweep = func(folder *safefs.Root, skip string) error {
		entries, err := folder.ReadDir(".")
		for _, entry := range entries {
			switch name := entry.Name(); {
			case err != nil || name == skip:
			case entry.IsDir():
				err = safefs.UnlessMissing(folder.In(name, func(inside *safefs.Root) error { return sweep(inside, "") }))
			case strings.HasSuffix(name, ".lock"):
				err = safefs.UnlessMissing(folder.Remove(name))
			}
		}
		return err
	}
	return safefs.UnlessMissing(safefs.In(dir, func(top *safefs.Root) error { return sweep(top, "objects") }))
}

const (
	Heads      = "refs/heads/"
	Tags       = "refs/tags/"
	Remotes    = "refs/remotes/"
	OriginRefs = Remotes + "origin/"
	LocalRefs  = Remotes + "local/"
	TagRefs    = Remotes + "tags/"
)

func FormatOf(id string) string {
	if len(id) == 64 {
		return "sha256"
	}
	return "sha1"
}

func IsObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// CheckBranch refuses what git would not take as a branch's name.
func CheckBranch(name string) error {
	if name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || plumbing.NewBranchReferenceName(name).Validate() != nil {
		return fault.New(fault.Usage, "%q is not a valid branch name", name).
			Hint("a branch name has no spaces, no `..`, none of ~^:?*[\\ and no leading dash")
	}
	return nil
}

// LargestPack bounds one sync, so that a sandbox can't fill the disk twice over.
const LargestPack int64 = 4 << 30
