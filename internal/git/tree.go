package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The modes of git's tree entries.
const (
	modeExecutable = "100755"
	ModeSymlink    = "120000"
	ModeGitlink    = "160000"
)

type Entry struct{ Mode, Id string }

// Tree is the files of one commit.
type Tree struct {
	Commit  string
	Entries map[string]Entry
	Repo    Repo
}

func ListTree(ctx context.Context, repo Repo, commit string) (*Tree, error) {
	// With -t, countless empty folders reach the limit on output too.
	out, err := repo.Output(ctx, "ls-tree", "-r", "-t", "-z", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	tree := &Tree{Commit: commit, Entries: map[string]Entry{}, Repo: repo}
	for line := range strings.SplitSeq(out, "\x00") {
		facts, name, _ := strings.Cut(line, "\t")
		mode, facts, _ := strings.Cut(facts, " ")
		if kind, id, _ := strings.Cut(facts, " "); kind == "blob" || kind == "commit" {
			tree.Entries[name] = Entry{mode, id}
		}
	}
	return tree, nil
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

// LargestSettingsFile bounds what ReadFile holds in memory.
const LargestSettingsFile = 1 << 20

// ReadFile returns a small regular file of the commit, or fs.ErrNotExist.
func (t *Tree) ReadFile(ctx context.Context, name string) ([]byte, error) {
	entry, ok := t.Entries[name]
	if !ok {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	if entry.Mode == ModeSymlink || entry.Mode == ModeGitlink {
		return nil, fmt.Errorf("%s is not a regular file in commit %.10s", name, t.Commit)
	}
	var data []byte
	err := t.ReadBlobs(ctx, []string{name}, func(_ string, content io.Reader) (err error) {
		if data, err = io.ReadAll(io.LimitReader(content, LargestSettingsFile+1)); len(data) > LargestSettingsFile {
			return fmt.Errorf("%s is larger than the limit of 1 MiB", name)
		}
		return err
	})
	return data, err
}

// ReadBlobs hands use the raw content of each named file, with no filter applied.
func (t *Tree) ReadBlobs(ctx context.Context, names []string, use func(name string, content io.Reader) error) error {
	var request strings.Builder
	for _, name := range names {
		request.WriteString(t.Entries[name].Id + "\n")
	}
	return Connect(
		func(w io.Writer) error {
			return t.Repo.Pipe(ctx, strings.NewReader(request.String()), w, "cat-file", "--batch", "--buffer")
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

// Connect pipes produce into consume, and returns the failure that came first.
func Connect(produce func(io.Writer) error, consume func(io.Reader) error) error {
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

func (t *Tree) Gitlinks() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(t.Entries)) {
		if t.Entries[name].Mode == ModeGitlink {
			names = append(names, name)
		}
	}
	return names
}

func (e Entry) Perm(umask fs.FileMode) fs.FileMode {
	if e.Mode == modeExecutable {
		return 0o755 &^ umask
	}
	return 0o644 &^ umask
}

// CheckTreeSize refuses a commit whose files are too many to list. A few small
// trees that name each other can stand for billions, which no index would hold.
func CheckTreeSize(ctx context.Context, g Repo, commit string) error {
	ctx, capped, release := capOutput(ctx, io.Discard, "ls-tree")
	defer release()
	if err := g.Pipe(ctx, nil, capped, "ls-tree", "-r", "-t", "-z", "--full-tree", commit); err != nil {
		return fmt.Errorf("list the files of commit %.10s: %w", commit, err)
	}
	return nil
}
