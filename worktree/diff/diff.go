package diff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/git"
	"foundry/internal/risky"
)

// LargestPatch bounds the text of one Diff. Its list of files is always whole.
const LargestPatch = 32 << 20

// Diff is the difference between two trees. Its JSON is a contract, and its text is the sandbox's.
type Diff struct {
	Files     []FileChange `json:"files"`
	Additions int          `json:"additions"`
	Deletions int          `json:"deletions"`
	Patch     string       `json:"patch,omitempty"`
	// Truncated says that Patch was cut at LargestPatch.
	Truncated bool `json:"truncated,omitempty"`
}

// FileChange is one file of a Diff.
type FileChange struct {
	Path string `json:"path"`
	// From is the earlier path of a renamed file.
	From      string       `json:"from,omitempty"`
	Status    ChangeStatus `json:"status"`
	Additions int          `json:"additions"`
	Deletions int          `json:"deletions"`
	Binary    bool         `json:"binary,omitempty"`

	Now git.Entry `json:"-"`
}

// ChangeStatus says what became of a file.
type ChangeStatus string

// The statuses of a file.
const (
	Added    ChangeStatus = "added"
	Modified ChangeStatus = "modified"
	Deleted  ChangeStatus = "deleted"
	Renamed  ChangeStatus = "renamed"
)

// Risk is a changed path that could run on the host or in CI.
type Risk struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// PatchFormat says whether a Diff gets a patch, and which.
type PatchFormat int

// The formats of a patch.
const (
	NoPatch     PatchFormat = iota
	TextPatch               // binary files are only named
	BinaryPatch             // all that git apply needs
)

// DiffTrees compares with plumbing that reads neither files nor attributes.
func DiffTrees(ctx context.Context, g git.Repo, from, to string, format PatchFormat) (Diff, error) {
	compare := func(options ...string) []string {
		return slices.Concat([]string{"diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, options, []string{from, to, "--"})
	}
	out, err := g.Output(ctx, compare("-z", "--raw", "--numstat")...)
	if err != nil {
		return Diff{}, err
	}
	diff, err := parseDiff(git.Fields(out))
	if err != nil || format == NoPatch || len(diff.Files) == 0 {
		return diff, err
	}
	option := "--patch"
	if format == BinaryPatch {
		option = "--binary"
	}
	var patch []byte
	errEnough := errors.New("the patch is too long")
	err = git.Connect(
		func(w io.Writer) error {
			return g.WithConfig("core.quotePath=false").Pipe(ctx, nil, w, compare(option)...)
		},
		func(r io.Reader) (err error) {
			if patch, err = io.ReadAll(io.LimitReader(r, LargestPatch+1)); len(patch) > LargestPatch {
				diff.Truncated = true
				return errEnough
			}
			return err
		})
	if diff.Patch = string(patch); diff.Truncated {
		diff.Patch, err = diff.Patch[:strings.LastIndexByte(diff.Patch, '\n')+1], nil
	}
	return diff, err
}

// parseDiff reads git's raw records, and then its counts, which come in the same order.
func parseDiff(words []string) (Diff, error) {
	next := func() (word string) {
		if len(words) > 0 {
			word, words = words[0], words[1:]
		}
		return word
	}
	diff := Diff{Files: []FileChange{}}
	for len(words) > 0 && strings.HasPrefix(words[0], ":") {
		facts := strings.Fields(next())
		if len(facts) != 5 {
			return diff, fmt.Errorf("git diff-tree printed %q", facts)
		}
		file := FileChange{Path: next(), Status: Modified, Now: git.Entry{facts[1], facts[3]}}
		switch facts[4][0] {
		case 'A':
			file.Status = Added
		case 'D':
			file.Status = Deleted
		case 'R':
			file.Status, file.From, file.Path = Renamed, file.Path, next()
		}
		diff.Files = append(diff.Files, file)
	}
	for i := range diff.Files {
		file := &diff.Files[i]
		counts := next()
		if file.Status == Renamed {
			next()
			next()
		}
		if file.Binary = strings.HasPrefix(counts, "-"); file.Binary {
			continue
		}
		if _, err := fmt.Sscan(counts, &file.Additions, &file.Deletions); err != nil {
			return diff, fmt.Errorf("git diff-tree printed %s: %w", strconv.Quote(counts), err)
		}
		diff.Additions, diff.Deletions = diff.Additions+file.Additions, diff.Deletions+file.Deletions
	}
	return diff, nil
}

// FindRisks picks out the files that could run. g must have the diff's objects.
func (d Diff) FindRisks(ctx context.Context, g git.Repo) ([]Risk, error) {
	const longestLink = 4 << 10
	matcher := risky.NewMatcher()
	var risks []Risk
	var names []string
	links := &git.Tree{Entries: map[string]git.Entry{}, Repo: g}
	for _, file := range d.Files {
		switch reason := matcher.Reason(file.Path); {
		case file.Status == Deleted:
		case file.Now.Mode == git.ModeGitlink:
			risks = append(risks, Risk{file.Path, risky.Repository})
		case strings.EqualFold(path.Base(file.Path), "HEAD") && path.Dir(file.Path) != ".":
			risks = append(risks, Risk{path.Dir(file.Path), risky.Repository})
		case reason != "":
			risks = append(risks, Risk{file.Path, reason})
		}
		if file.Now.Mode == git.ModeSymlink {
			links.Entries[file.Path], names = file.Now, append(names, file.Path)
		}
	}
	if len(names) == 0 {
		return risks, nil
	}
	err := links.ReadBlobs(ctx, names, func(name string, content io.Reader) error {
		target, err := io.ReadAll(io.LimitReader(content, longestLink))
		if risky.LeadsOutside(name, string(target)) {
			risks = append(risks, Risk{name, risky.OutsideLink})
		}
		return err
	})
	return risks, err
}

func SortRisks(risks []Risk) []Risk {
	slices.SortFunc(risks, func(a, b Risk) int { return strings.Compare(a.Path+"\x00"+a.Reason, b.Path+"\x00"+b.Reason) })
	return append([]Risk{}, slices.Compact(risks)...)
}
