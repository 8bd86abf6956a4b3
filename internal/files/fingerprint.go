package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Fingerprint changes when a file that isn't ignored does, or the sandbox's
// index or refs. It goes by sizes and times, and runs and changes nothing.
func Fingerprint(ctx context.Context, c worktree.Checkout) (string, error) {
	refs, err := RefsFingerprint(ctx, c)
	if err != nil {
		return "", err
	}
	filter, err := newOutputFilter(ctx, c, &git.Tree{}, "")
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintln(sum, refs)
	err = safefs.WalkReadable(ctx, c.Dir(), snapshot.LessGitFile(func(entry safefs.Entry) error {
		if !filter.Defers(entry) {
			snapshot.Stamp(sum, entry)
		} else if entry.Info.IsDir() {
			return fs.SkipDir
		}
		return nil
	}))
	return hex.EncodeToString(sum.Sum(nil)), err
}

// RefsFingerprint changes when the sandbox's HEAD, index, refs or packs do, or the host's branch.
func RefsFingerprint(ctx context.Context, c worktree.Checkout) (string, error) {
	tip, err := c.HostBranchTip()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintln(sum, tip)
	err = safefs.WalkReadable(ctx, c.SandboxGitDir(), func(entry safefs.Entry) error {
		top, _, _ := strings.Cut(entry.Path, "/")
		switch {
		case top == "refs", top == "HEAD", top == "index", top == "packed-refs", path.Dir(entry.Path) == "objects/pack":
			snapshot.Stamp(sum, entry)
		case entry.Info.IsDir() && entry.Path != "objects" && entry.Path != "objects/pack":
			return fs.SkipDir
		}
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}
