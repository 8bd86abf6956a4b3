package fileops

import (
	"context"
	"encoding/hex"
	"maps"
	"strings"
	"time"

	"foundry/internal/gitindex"
	"foundry/internal/safefs"
)

// The operations that read a git directory, whose path they take.
var (
	ReadRefs  = Op[string, Refs]{"read-refs", readRefs, lookTimeout, smallResult}
	ReadIndex = Op[string, Index]{"read-index", readIndex, lookTimeout, smallResult}
)

// These are package git's limits, which the guest can't import.
const (
	largestRefFile    = 4 << 10
	largestPackedRefs = 64 << 20
)

// Refs is where a git directory stands.
type Refs struct {
	// Values has what HEAD, the branches and the stash hold, by their full names. It is empty if they can't be read.
	Values map[string]string
	// Top names the entries at the top of the git directory.
	Top []string
}

func readRefs(ctx context.Context, gitDir string) (Refs, error) {
	entries, unlisted := safefs.Dir(gitDir).ReadDir(".")
	values, unread := AllRefs(ctx, gitDir, safefs.Walk)
	if unlisted != nil || unread != nil {
		return Refs{}, context.Cause(ctx)
	}
	maps.DeleteFunc(values, func(name, _ string) bool {
		return name != "HEAD" && name != "refs/stash" && !strings.HasPrefix(name, "refs/heads/")
	})
	refs := Refs{Values: values}
	for _, entry := range entries {
		refs.Top = append(refs.Top, entry.Name())
	}
	return refs, nil
}

// AllRefs returns what HEAD and each ref of a git directory hold, by their names.
func AllRefs(
	ctx context.Context, gitDir string, walk func(context.Context, string, func(safefs.Entry) error) error,
) (map[string]string, error) {
	refs := map[string]string{}
	isOther := func(entry safefs.Entry) bool {
		return entry.Path != "HEAD" && !strings.HasPrefix(entry.Path+"/", "refs/")
	}
	err := walk(ctx, gitDir, safefs.Except(isOther, func(entry safefs.Entry) error {
		if !entry.Info.Mode().IsRegular() || entry.Info.Size() > largestRefFile {
			return nil
		}
		id, err := safefs.Dir(gitDir).ReadFile(entry.Path, largestRefFile)
		if err == nil {
			refs[entry.Path] = strings.TrimSpace(string(id))
		}
		return safefs.IgnoreMissing(err)
	}))
	if err != nil {
		return nil, err
	}
	// In this order, no ref is missed that git packs meanwhile.
	packed, err := safefs.Dir(gitDir).ReadFile("packed-refs", largestPackedRefs)
	for line := range strings.Lines(string(packed)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, loose := refs[name]; !loose {
			refs[name] = id
		}
	}
	return refs, safefs.IgnoreMissing(err)
}

// Index describes a git directory's index at one moment.
type Index struct {
	// Digest changes with what is staged.
	Digest string
	Time   time.Time
}

func readIndex(_ context.Context, gitDir string) (index Index, err error) {
	err = safefs.In(gitDir, func(root *safefs.Root) error {
		info, err := root.Lstat("index")
		if err != nil {
			return err
		}
		digest, err := gitindex.Digest(root, "index")
		index = Index{hex.EncodeToString([]byte(digest)), info.ModTime()}
		return err
	})
	return index, err
}
