package merge

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// mostLFSContent bounds what one merge copies, since a sparse file of any size costs a sandbox nothing.
const mostLFSContent = 16 << 30

// lfsStore is the folder in which the user's git-lfs keeps content.
type lfsStore struct{ safefs.Dir }

func findLFSStore(ctx context.Context, user git.Repo) (lfsStore, error) {
	dir, err := user.Output(ctx, "config", "--default=lfs", "--get", "lfs.storage")
	if err == nil && !filepath.IsAbs(dir) {
		var common string
		common, err = worktree.CommonDir(ctx, user)
		dir = filepath.Join(common, dir)
	}
	if err == nil {
		dir, err = state.RealPath(dir)
	}
	return lfsStore{safefs.Dir(dir)}, err
}

func storedName(id string) string { return strings.TrimPrefix(git.LFSPath(id), "lfs/") }

// add gives an object its name only once its content has proved right.
func (s lfsStore) add(ctx context.Context, sandboxGitDir, id string, size int64) error {
	if err := s.Make(0o755); err != nil {
		return err
	}
	// git-lfs itself clears away what a kill leaves in this folder.
	temp := "tmp/foundry-" + rand.Text()
	return safefs.In(string(s.Dir), func(store *safefs.Root) error {
		err := git.ReadLFSObject(ctx, sandboxGitDir, id, size, func(content io.Reader) error {
			return store.Write(temp, content, 0o644)
		})
		if err = errors.Join(err, store.MkdirAll(path.Dir(storedName(id)))); err != nil {
			return errors.Join(err, store.RemoveAll(temp))
		}
		return store.Rename(temp, store, storedName(id))
	})
}

func tooMuchLFSContent(sandbox string) error {
	return fault.New(fault.Refused, "%w of %d GiB for one merge", git.ErrLFSTooLarge, mostLFSContent>>30).
		Hint("send them with `foundry push %s`, and pull that branch", sandbox)
}

// bringLFSObjects copies the content that the new commits point at. A dry run only checks it.
func (m *merger) bringLFSObjects(ctx context.Context, from git.LFSStore) error {
	sandboxGitDir := from.GitDir
	if from.Fetch == nil && !safefs.Dir(sandboxGitDir).Exists("lfs/objects") {
		return nil
	}
	held, err := m.user.HeldLFSObjects(ctx, from, mostLFSContent, m.tip, "^"+m.head)
	if errors.Is(err, git.ErrLFSTooLarge) {
		return tooMuchLFSContent(m.name)
	} else if err != nil || len(held) == 0 {
		return err
	}
	store, err := findLFSStore(ctx, m.user)
	for _, id := range slices.Sorted(maps.Keys(held)) {
		switch {
		case err != nil, store.Exists(storedName(id)):
		case m.DryRun:
			err = git.ReadLFSObject(ctx, sandboxGitDir, id, held[id], func(content io.Reader) error {
				_, err := io.Copy(io.Discard, content)
				return err
			})
		default:
			err = store.add(ctx, sandboxGitDir, id, held[id])
		}
	}
	return err
}

// fillPointers puts content from the user's store in place of the draft's pointers. git-lfs isn't asked to, since for
// what is missing it would turn to a server that the merged .lfsconfig names.
func (m *merger) fillPointers(ctx context.Context, d draft) error {
	pointers, err := d.pointers(ctx)
	if err != nil || len(pointers) == 0 {
		return err
	}
	names := slices.Sorted(maps.Keys(pointers))
	// Without that filter, git would take the content for a change.
	if filters, err := m.user.Settings(ctx, `^filter\.lfs\.(clean|process)$`); err != nil {
		return err
	} else if !slices.ContainsFunc(filters, func(s git.Setting) bool { return strings.Contains(s.Value, "git-lfs") }) {
		m.warn("your git doesn't use git-lfs, so these files stay pointers until "+
			"`git lfs install && git lfs pull`: %s", safefs.AbridgeList(names))
		return nil
	}
	store, err := findLFSStore(ctx, m.user)
	if err != nil {
		return err
	}
	if store.size(pointers) > mostLFSContent {
		return tooMuchLFSContent(m.name)
	}
	merged, err := listIndex(ctx, d.git)
	if err != nil {
		return err
	}
	var filled strings.Builder
	var missing []string
	for _, name := range names {
		if !store.Exists(storedName(pointers[name])) {
			missing = append(missing, name)
		} else if merged[name].isFile() && merged[name].state != unmerged {
			if err := store.checkOut(ctx, pointers[name], d.git.WorkTree, name); err != nil {
				return err
			}
			filled.WriteString(merged[name].state + "\t" + name + "\x00")
		}
	}
	if len(missing) > 0 {
		m.warn("these Git LFS files stay pointers until `git lfs pull`, as their content is not at hand: %s",
			safefs.AbridgeList(missing))
	}
	// This has the index forget the pointers' sizes, by which git would call the files changed without a look.
	return d.git.Pipe(ctx, strings.NewReader(filled.String()), nil, "update-index", "-z", "--index-info")
}

// size is what some pointers take up once they are filled. Any number of them may point at one object.
func (s lfsStore) size(pointers map[string]string) (sum int64) {
	for _, id := range pointers {
		if object, missing := s.Lstat(storedName(id)); missing == nil {
			sum += object.Size()
		}
	}
	return sum
}

func (s lfsStore) checkOut(ctx context.Context, id, dir, name string) error {
	content, err := s.Open(storedName(id))
	if err != nil {
		return err
	}
	return errors.Join(safefs.In(dir, func(files *safefs.Root) error {
		pointer, err := files.Lstat(name)
		if err != nil {
			return err
		}
		return files.Write(name, safefs.Interruptible(ctx, content), pointer.Mode().Perm())
	}), content.Close())
}

// pointers returns the id that each of the draft's files points at, if its attributes give it to Git LFS.
func (d draft) pointers(ctx context.Context) (map[string]string, error) {
	ids := map[string]string{}
	err := safefs.Walk(ctx, d.git.WorkTree, func(entry safefs.Entry) error {
		if !entry.Info.Mode().IsRegular() || entry.Info.Size() >= git.LargestLFSPointer {
			return nil
		}
		text, err := safefs.Dir(d.git.WorkTree).ReadFile(entry.Path, git.LargestLFSPointer)
		if err != nil || !bytes.HasPrefix(text, []byte(git.LFSVersionLine)) {
			return err
		}
		named, err := git.LFSPointers(bytes.NewReader(text))
		if len(named) == 1 {
			ids[entry.Path] = named[0]
		}
		return err
	})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	names := strings.NewReader(strings.Join(slices.Collect(maps.Keys(ids)), "\x00"))
	out, err := d.git.OutputWith(ctx, names, "check-attr", "--cached", "-z", "--stdin", "filter")
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(answer) == 3 && answer[2] != "lfs" {
			delete(ids, answer[0])
		}
	}
	return ids, err
}
