package worktree

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"foundry/internal/safefs"
)

// Fingerprint changes when a file that isn't ignored does, or the sandbox's
// index or refs. It goes by sizes and times, and runs and changes nothing.
func (c Checkout) Fingerprint(ctx context.Context) (string, error) {
	refs, err := c.RefsFingerprint(ctx)
	if err != nil {
		return "", err
	}
	filter, err := c.newOutputFilter(ctx, &Tree{}, "")
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintln(sum, refs)
	err = safefs.WalkReadable(ctx, c.Dir(), lessGitFile(func(entry safefs.Entry) error {
		if !filter.defers(entry) {
			stamp(sum, entry)
		} else if entry.Info.IsDir() {
			return fs.SkipDir
		}
		return nil
	}))
	return hex.EncodeToString(sum.Sum(nil)), err
}

// RefsFingerprint changes when the sandbox's HEAD, index, refs or packs do, or the host's branch.
func (c Checkout) RefsFingerprint(ctx context.Context) (string, error) {
	tip, err := c.hostTip()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintln(sum, tip)
	err = safefs.WalkReadable(ctx, c.PrivateDir(), func(entry safefs.Entry) error {
		top, _, _ := strings.Cut(entry.Path, "/")
		switch {
		case top == "refs", top == "HEAD", top == "index", top == "packed-refs", path.Dir(entry.Path) == "objects/pack":
			stamp(sum, entry)
		case entry.Info.IsDir() && entry.Path != "objects" && entry.Path != "objects/pack":
			return fs.SkipDir
		}
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

// stamp leaves out a folder's time, which every passing lock file changes.
func stamp(sum io.Writer, entry safefs.Entry) {
	if info := entry.Info; !info.IsDir() || entry.Barred != nil {
		fmt.Fprintf(sum, "%s\x00%d %d %d\n", entry.Path, info.Mode(), info.Size(), info.ModTime().UnixNano())
	}
}
