package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"foundry/internal/safefs"
)

const (
	largestRefFile    = 4 << 10
	largestPackedRefs = 64 << 20
)

// head is where a git directory stands. Its branch is empty when HEAD is
// detached, and its commit when the branch is unborn.
type head struct{ branch, commit string }

// readHead and readRef look at git's files without git, which makes the check
// for "nothing has moved" free, and safe on a directory that a sandbox writes.
func readHead(gitDir *safefs.Root) (head, error) {
	data, err := gitDir.ReadFile("HEAD", largestRefFile)
	if err != nil {
		return head{}, err
	}
	value := strings.TrimSpace(string(data))
	if isObjectID(value) {
		return head{commit: value}, nil
	}
	branch, ok := strings.CutPrefix(value, "ref: "+heads)
	if !ok || CheckBranch(branch) != nil {
		return head{}, errors.New("HEAD names neither a branch nor a commit")
	}
	commit, err := readRef(gitDir, heads+branch)
	return head{branch, commit}, err
}

// readRef returns "" for a ref that doesn't exist.
func readRef(gitDir *safefs.Root, name string) (string, error) {
	data, err := gitDir.ReadFile(name, largestRefFile)
	id := strings.TrimSpace(string(data))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = gitDir.ReadFile("packed-refs", largestPackedRefs)
		before, _, found := strings.Cut(string(data), " "+name+"\n")
		if errors.Is(err, fs.ErrNotExist) || err == nil && !found {
			return "", nil
		}
		id = before[strings.LastIndexByte(before, '\n')+1:]
	}
	if err != nil {
		return "", err
	}
	if !isObjectID(id) {
		return "", fmt.Errorf("%s names no commit", name)
	}
	return id, nil
}

func (c Checkout) workRef(name string) (id string, err error) {
	err = safefs.In(c.Mirror.WorkDir(), func(work *safefs.Root) error {
		id, err = readRef(work, name)
		return err
	})
	return id, err
}

func (c Checkout) hostTip() (string, error) { return c.workRef(c.hostRef()) }

// HostCommit is where the host's branch stands, or "" if it is gone.
func (c Checkout) HostCommit() (string, error) { return c.hostTip() }

// underWay names the operation that a git directory is in the middle of, if any.
func underWay(gitDir *safefs.Root) string {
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

// clearPackedRefsLock removes the lock of a git that was killed while deleting
// a ref. The user's git may hold it too, but only for moments.
func (m *Mirror) clearPackedRefsLock() error {
	return removeIfStale(filepath.Join(m.WorkDir(), "packed-refs.lock"))
}

func removeIfStale(lock string) error {
	const stale = 8 * time.Second
	info, err := safefs.Dir(filepath.Dir(lock)).Lstat(filepath.Base(lock))
	if err == nil && time.Since(info.ModTime()) > stale {
		return removeIfPresent(lock)
	}
	return nil
}
