package worktree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

// The modes of git's tree entries.
const (
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeGitlink    = "160000"
)

type treeEntry struct{ mode, id string }

// Tree is the files of one commit.
type Tree struct {
	Commit  string
	entries map[string]treeEntry
	repo    git
}

// Tree lists a commit of the source or of one of its sandboxes.
func (m *Mirror) Tree(ctx context.Context, commit string) (*Tree, error) {
	return listTree(ctx, m.work(), commit)
}

func listTree(ctx context.Context, repo git, commit string) (*Tree, error) {
	// With -t, countless empty folders reach the limit on output too.
	out, err := repo.output(ctx, "ls-tree", "-r", "-t", "-z", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	tree := &Tree{Commit: commit, entries: map[string]treeEntry{}, repo: repo}
	for line := range strings.SplitSeq(out, "\x00") {
		facts, name, _ := strings.Cut(line, "\t")
		mode, facts, _ := strings.Cut(facts, " ")
		if kind, id, _ := strings.Cut(facts, " "); kind == "blob" || kind == "commit" {
			tree.entries[name] = treeEntry{mode, id}
		}
	}
	return tree, nil
}

// HasFolder reports whether the commit has files below dir.
func (t *Tree) HasFolder(dir string) bool {
	for name, entry := range t.entries {
		if strings.HasPrefix(name, dir+"/") || entry.mode == modeGitlink && strings.HasPrefix(dir+"/", name+"/") {
			return true
		}
	}
	return false
}

// largestSettingsFile bounds what ReadFile holds in memory.
const largestSettingsFile = 1 << 20

// ReadFile returns a small regular file of the commit, or fs.ErrNotExist.
func (t *Tree) ReadFile(ctx context.Context, name string) ([]byte, error) {
	entry, ok := t.entries[name]
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	if entry.mode == modeSymlink || entry.mode == modeGitlink {
		return nil, fmt.Errorf("%s is not a regular file in commit %.10s", name, t.Commit)
	}
	var data []byte
	err := t.readBlobs(ctx, []string{name}, func(_ string, content io.Reader) (err error) {
		if data, err = io.ReadAll(io.LimitReader(content, largestSettingsFile+1)); len(data) > largestSettingsFile {
			return fmt.Errorf("%s is larger than the limit of 1 MiB", name)
		}
		return err
	})
	return data, err
}

// readBlobs hands use the raw content of each named file, with no filter applied.
func (t *Tree) readBlobs(ctx context.Context, names []string, use func(name string, content io.Reader) error) error {
	var request strings.Builder
	for _, name := range names {
		request.WriteString(t.entries[name].id + "\n")
	}
	return connect(
		func(w io.Writer) error {
			return t.repo.pipe(ctx, strings.NewReader(request.String()), w, "cat-file", "--batch", "--buffer")
		},
		func(r io.Reader) error {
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
				if err := use(name, content); err != nil {
					return err
				}
				if _, err := replies.Discard(int(content.N) + len("\n")); err != nil {
					return err
				}
			}
			return nil
		})
}

// connect pipes produce into consume, and returns the failure that came first.
func connect(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(w)
		produced <- err
		w.CloseWithError(err)
	}()
	err := consume(r)
	select {
	case early := <-produced:
		if early != nil {
			return early
		}
		return err
	default:
	}
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	r.CloseWithError(err)
	if late := <-produced; err == nil || errors.Is(err, late) {
		return late
	}
	return err
}
