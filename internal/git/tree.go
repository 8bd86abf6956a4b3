package git

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// The modes of git's tree entries.
const (
	ModeSymlink    = "120000"
	ModeGitlink    = "160000" // a submodule
	modeExecutable = "100755"
)

// Entry is a file, a symlink or a submodule of a tree.
type Entry struct{ Mode, ID string }

// FileMode is the mode that a checkout gives the entry, before the umask.
func (e Entry) FileMode() fs.FileMode {
	switch e.Mode {
	case ModeSymlink:
		return fs.ModeSymlink | fs.ModePerm
	case ModeGitlink:
		return fs.ModeDir | 0o755
	case modeExecutable:
		return 0o755
	}
	return 0o644
}

// Tree is the files of one commit.
type Tree struct {
	Commit  string
	Entries map[string]Entry // by path; folders are left out
	Repo    Repo
}

// treeListing has -t, so that countless empty folders reach the limit on output too.
func treeListing(commit string) []string {
	return []string{"ls-tree", "-r", "-t", "-z", "--full-tree", commit}
}

// Tree lists the files of a commit.
func (g Repo) Tree(ctx context.Context, commit string) (*Tree, error) {
	out, err := g.Output(ctx, treeListing(commit)...)
	if err != nil {
		return nil, err
	}
	tree := &Tree{Commit: commit, Entries: map[string]Entry{}, Repo: g}
	for line := range strings.SplitSeq(out, "\x00") {
		facts, name, _ := strings.Cut(line, "\t")
		mode, facts, _ := strings.Cut(facts, " ")
		if kind, id, _ := strings.Cut(facts, " "); kind == "blob" || kind == "commit" {
			tree.Entries[name] = Entry{mode, id}
		}
	}
	return tree, nil
}

// CheckTreeSize refuses a commit whose files are too many to list. A few small trees that name each other can stand
// for billions, which no index would hold.
func CheckTreeSize(ctx context.Context, g Repo, commit string) error {
	err := capOutput(ctx, io.Discard, LargestOutput, "ls-tree", func(ctx context.Context, stdout io.Writer) error {
		return g.Pipe(ctx, nil, stdout, treeListing(commit)...)
	})
	if err != nil {
		return fmt.Errorf("list the files of commit %.10s: %w", commit, err)
	}
	return nil
}

// HasFolder reports whether the commit has files below dir.
func (t *Tree) HasFolder(dir string) bool {
	for name, entry := range t.Entries {
		if strings.HasPrefix(name, dir+"/") || entry.Mode == ModeGitlink && strings.HasPrefix(dir+"/", name+"/") {
			return true
		}
	}
	return false
}

// Names lists the commit's file of that name, or all its files below that folder, in order. "." is the top.
// Submodules are left out.
func (t *Tree) Names(name string) []string {
	folder := name + "/"
	return t.sorted(func(candidate string, entry Entry) bool {
		return entry.Mode != ModeGitlink && (name == "." || candidate == name || strings.HasPrefix(candidate, folder))
	})
}

// Gitlinks lists the commit's submodules, in order.
func (t *Tree) Gitlinks() []string {
	return t.sorted(func(_ string, entry Entry) bool { return entry.Mode == ModeGitlink })
}

func (t *Tree) sorted(wanted func(string, Entry) bool) (names []string) {
	for name, entry := range t.Entries {
		if wanted(name, entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ReadFile returns a regular file of the commit that holds at most 1 MiB, or fs.ErrNotExist.
func (t *Tree) ReadFile(ctx context.Context, name string) (data []byte, err error) {
	const largest = 1 << 20
	entry, ok := t.Entries[name]
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	if !entry.FileMode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file in commit %.10s", name, t.Commit)
	}
	err = t.ReadEach(ctx, []string{name}, func(_ string, _ fs.FileMode, content io.Reader) (err error) {
		if data, err = io.ReadAll(io.LimitReader(content, largest+1)); len(data) > largest {
			return fmt.Errorf("%s is larger than the limit of 1 MiB", name)
		}
		return err
	})
	return data, err
}

// ReadEach hands use each of the named files, with no filter applied. A symlink's content is its target.
func (t *Tree) ReadEach(
	ctx context.Context, names []string, use func(name string, mode fs.FileMode, content io.Reader) error,
) error {
	return t.ReadEachSized(ctx, names, func(name string, mode fs.FileMode, content *io.LimitedReader) error {
		return use(name, mode, content)
	})
}

// ReadEachSized is ReadEach with contents whose limit is their size.
func (t *Tree) ReadEachSized(
	ctx context.Context, names []string, use func(name string, mode fs.FileMode, content *io.LimitedReader) error,
) error {
	if len(names) == 0 {
		return nil
	}
	var ids bytes.Buffer
	for _, name := range names {
		ids.WriteString(t.Entries[name].ID + "\n")
	}
	return t.Repo.Read(ctx, &ids, func(r io.Reader) error {
		replies := bufio.NewReaderSize(r, 1<<16)
		for _, name := range names {
			header, err := replies.ReadString('\n')
			if err != nil {
				return err
			}
			size, err := strconv.ParseInt(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]), 10, 64)
			if err != nil {
				return fmt.Errorf("the mirror lacks the content of %s", name)
			}
			content := &io.LimitedReader{R: replies, N: size}
			if err := use(name, t.Entries[name].FileMode(), content); err != nil {
				return err
			}
			if _, err := replies.Discard(int(content.N) + len("\n")); err != nil {
				return err
			}
		}
		return nil
	}, "cat-file", "--batch", "--buffer")
}
