// Package diff shows a sandbox's work: its commits, its changed files, and which of those could run on the host. It
// changes no ref, index or file, and has only the sandbox's own git read the sandbox's files. It is not an API.
package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/risky"
)

// LargestPatch bounds the text of one Diff. Its list of files is always whole.
const LargestPatch = 32 << 20

// Diff is the difference between two trees. Its JSON is a contract, and its text comes from the sandbox.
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
	// Now is the file after the change.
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

// PatchFormat says whether a Diff gets a patch, and which.
type PatchFormat string

// The formats of a patch, as git's options name them.
const (
	NoPatch     PatchFormat = ""
	TextPatch   PatchFormat = "--patch"  // binary files are only named
	BinaryPatch PatchFormat = "--binary" // all that git apply needs
)

// Trees compares two trees or commits, with a command that reads neither files nor attributes. Pathspecs
// narrow it.
func Trees(ctx context.Context, g git.Repo, from, to string, format PatchFormat, paths ...string) (Diff, error) {
	compare := func(options ...string) []string {
		args := []string{"diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}
		return slices.Concat(args, options, []string{from, to, "--"}, paths)
	}
	out, err := g.Output(ctx, compare("-z", "--raw", "--numstat")...)
	if err != nil {
		return Diff{}, err
	}
	d, err := parse(git.Fields(out))
	if err != nil || format == NoPatch || len(d.Files) == 0 {
		return d, err
	}
	err = g.WithConfig("core.quotePath=false").Read(ctx, nil, func(r io.Reader) error {
		patch, err := io.ReadAll(io.LimitReader(r, LargestPatch+1))
		if d.Patch, d.Truncated = string(patch), len(patch) > LargestPatch; d.Truncated {
			return errors.New("the patch is too long") // this ends git
		}
		return err
	}, compare(string(format))...)
	if d.Truncated {
		d.Patch, err = d.Patch[:strings.LastIndexByte(d.Patch, '\n')+1], nil
	}
	return d, err
}

// parse reads git's raw records, and then its counts, which come in the same order.
func parse(words []string) (Diff, error) {
	next := func() (word string) {
		if len(words) > 0 {
			word, words = words[0], words[1:]
		}
		return word
	}
	d := Diff{Files: []FileChange{}}
	for len(words) > 0 && strings.HasPrefix(words[0], ":") {
		facts := strings.Fields(next())
		if len(facts) != 5 {
			return d, fmt.Errorf("git diff-tree printed %q", facts)
		}
		file := FileChange{Path: next(), Status: Modified, Now: git.Entry{Mode: facts[1], ID: facts[3]}}
		switch facts[4][0] {
		case 'A':
			file.Status = Added
		case 'D':
			file.Status = Deleted
		case 'R':
			file.Status, file.From, file.Path = Renamed, file.Path, next()
		}
		d.Files = append(d.Files, file)
	}
	for i := range d.Files {
		file, counts := &d.Files[i], next()
		if file.Status == Renamed {
			next()
			next()
		}
		if file.Binary = strings.HasPrefix(counts, "-"); file.Binary {
			continue
		}
		if _, err := fmt.Sscan(counts, &file.Additions, &file.Deletions); err != nil {
			return d, fmt.Errorf("git diff-tree printed %q: %w", counts, err)
		}
		d.Additions, d.Deletions = d.Additions+file.Additions, d.Deletions+file.Deletions
	}
	return d, nil
}

func (d Diff) withoutPatch() Diff {
	return Diff{Files: d.Files, Additions: d.Additions, Deletions: d.Deletions}
}

// Risk is a changed path that could run on the host or in CI.
type Risk struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// FindRisks picks out the files that could run, in order. g must have the diff's objects.
func (d Diff) FindRisks(ctx context.Context, g git.Repo) ([]Risk, error) {
	const longestLink = 4 << 10
	var risks []Risk
	links := &git.Tree{Entries: map[string]git.Entry{}, Repo: g}
	for _, file := range d.Files {
		switch reason := risky.Reason(file.Path); {
		case file.Status == Deleted:
		case file.Now.Mode == git.ModeGitlink:
			risks = append(risks, Risk{file.Path, risky.Repository})
		case strings.EqualFold(path.Base(file.Path), "HEAD") && path.Dir(file.Path) != ".":
			risks = append(risks, Risk{path.Dir(file.Path), risky.Repository})
		case reason != "":
			risks = append(risks, Risk{file.Path, reason})
		}
		if file.Now.Mode == git.ModeSymlink {
			links.Entries[file.Path] = file.Now
		}
	}
	err := links.ReadEach(ctx, links.Names("."), func(name string, _ fs.FileMode, content io.Reader) error {
		target, err := io.ReadAll(io.LimitReader(content, longestLink))
		if risky.LeadsOutside(name, string(target)) {
			risks = append(risks, Risk{name, risky.OutsideLink})
		}
		return err
	})
	return sortRisks(risks), err
}

// sortRisks never returns nil, which JSON would show as null.
func sortRisks(risks []Risk) []Risk {
	slices.SortFunc(risks, func(a, b Risk) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Reason, b.Reason))
	})
	return append([]Risk{}, slices.Compact(risks)...)
}
