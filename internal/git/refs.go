package git

import (
	"cmp"
	"context"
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

// The namespaces of refs.
const (
	Heads   = "refs/heads/"
	Tags    = "refs/tags/"
	Remotes = "refs/remotes/"
	Origin  = Remotes + "origin/"
)

// The limits on reading git's files.
const (
	LargestRefFile    = 4 << 10
	LargestPackedRefs = 64 << 20
)

// CheckBranch refuses what git would not take as a branch's name.
func CheckBranch(name string) error {
	special := name == "HEAD" || name == "@" || strings.HasPrefix(name, "-")
	if special || plumbing.NewBranchReferenceName(name).Validate() != nil {
		return fault.New(fault.Usage, "%q is not a valid branch name", name).
			Hint("a branch name has no spaces, no `..`, none of ~^:?*[\\ and no leading dash")
	}
	return nil
}

// IsObjectID reports whether text is a whole id.
func IsObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// FormatOf names the hash function that made an id.
func FormatOf(id string) string {
	if len(id) == 64 {
		return "sha256"
	}
	return "sha1"
}

// ReadHead returns the branch that a git directory is on, which is empty if HEAD is detached, and its commit, which
// is empty if the branch has none. It runs no git, so it is quick, and safe on a directory that a sandbox writes.
func ReadHead(gitDir *safefs.Root) (branch, commit string, err error) {
	data, err := gitDir.ReadFile("HEAD", LargestRefFile)
	if err != nil {
		return "", "", err
	}
	value := strings.TrimSpace(string(data))
	if IsObjectID(value) {
		return "", value, nil
	}
	branch, ok := strings.CutPrefix(value, "ref: "+Heads)
	if !ok || CheckBranch(branch) != nil {
		return "", "", errors.New("HEAD names neither a branch nor a commit")
	}
	commit, err = ReadRef(gitDir, Heads+branch)
	return branch, commit, err
}

// ReadRef reads a ref as ReadHead does. It returns "" for one that doesn't exist.
func ReadRef(gitDir *safefs.Root, name string) (string, error) {
	data, err := gitDir.ReadFile(name, LargestRefFile)
	id := strings.TrimSpace(string(data))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = gitDir.ReadFile("packed-refs", LargestPackedRefs)
		before, _, found := strings.Cut(string(data), " "+name+"\n")
		if !found {
			return "", safefs.IgnoreMissing(err)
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

// OperationSign is a file or folder that a git directory has during an operation.
type OperationSign struct{ File, Operation string }

// OperationSigns lists what Operation looks for.
func OperationSigns() []OperationSign {
	return []OperationSign{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	}
}

// Operation names the rebase, merge, cherry-pick or revert that a git directory is in the middle of, if any.
func Operation(gitDir string) (operation string, err error) {
	err = safefs.In(gitDir, func(root *safefs.Root) error {
		for _, sign := range OperationSigns() {
			if _, missing := root.Lstat(sign.File); missing == nil {
				operation = cmp.Or(operation, sign.Operation)
			}
		}
		return nil
	})
	return operation, err
}

// Refs maps the full names of refs to their ids. The arguments of `git for-each-ref` choose which.
func (g Repo) Refs(ctx context.Context, args ...string) (map[string]string, error) {
	out, err := g.Output(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, args...)...)
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[name] = id
	}
	return refs, err
}

// RefUpdate sets a ref, or deletes it if To is empty. With a From, it does so only if the ref still has that value.
type RefUpdate struct{ Name, To, From string }

// UpdateRefs applies all the updates or none.
func (g Repo) UpdateRefs(ctx context.Context, updates ...RefUpdate) error {
	if len(updates) == 0 {
		return nil
	}
	var input strings.Builder
	for _, u := range updates {
		if u.To == "" {
			fmt.Fprintf(&input, "delete %s\x00%s\x00", u.Name, u.From)
		} else {
			fmt.Fprintf(&input, "update %s\x00%s\x00%s\x00", u.Name, u.To, u.From)
		}
	}
	// A git that was killed while it deleted a ref leaves this lock. The user's git holds it only for moments.
	if err := RemoveStaleLock(filepath.Join(g.Dir, "packed-refs")); err != nil {
		return err
	}
	return g.WithConfig("core.packedRefsTimeout=10000").
		Pipe(ctx, strings.NewReader(input.String()), nil, "update-ref", "-m", "foundry", "-z", "--stdin")
}

// RemoveStaleLock removes the lock on a file of git's if it is older than a living git would let it get.
func RemoveStaleLock(file string) error {
	const stale = 8 * time.Second
	if info, err := safefs.Lstat(file + ".lock"); err == nil && time.Since(info.ModTime()) > stale {
		return safefs.RemoveAll(file + ".lock")
	}
	return nil
}

// RemoveRefLocks clears what a killed git left below dir. The caller holds a lock that keeps other writers away.
func RemoveRefLocks(dir string) error {
	return safefs.IgnoreMissing(safefs.In(dir, func(top *safefs.Root) error { return removeLocks(top, "objects") }))
}

func removeLocks(folder *safefs.Root, skip string) error {
	entries, err := folder.ReadDir(".")
	for _, entry := range entries {
		switch name := entry.Name(); {
		case err != nil || name == skip:
		case entry.IsDir():
			err = folder.In(name, func(inside *safefs.Root) error { return removeLocks(inside, "") })
		case strings.HasSuffix(name, ".lock"):
			err = folder.Remove(name)
		}
		err = safefs.IgnoreMissing(err)
	}
	return err
}
