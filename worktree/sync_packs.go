package worktree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/safefs"
	"foundry/state"
)

// The packs that came from sandboxes are told by their names, and each has a .keep
// file, so that no repack mixes them with the user's own objects, which never go.
const receivedPrefix = "received-"

// mostReceivedPacks is how many may gather before they are joined. Each slows git a little.
const mostReceivedPacks = 24

// lockPacks runs change while nobody else adds or removes a received pack.
func (m *Mirror) lockPacks(ctx context.Context, change func() error) error {
	lock, err := state.Acquire(ctx, m.home.Lock("packs", m.Source.Key), nil)
	if err != nil {
		return err
	}
	return errors.Join(change(), lock.Unlock())
}

// receivedPacks lists them with no extension, those that a kill has left incomplete too.
func (m *Mirror) receivedPacks() (packs []string, err error) {
	return packsIn(m.workObjects(), receivedPrefix, ".keep")
}

func packsIn(objects safefs.Dir, prefix, extension string) (packs []string, err error) {
	files, err := objects.ReadDir("pack")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), extension); ok && strings.HasPrefix(name, prefix) {
			packs = append(packs, name)
		}
	}
	return packs, err
}

// adoptPacks moves the packs of an object folder to work.git, and returns their names there.
func (m *Mirror) adoptPacks(from string) (adopted []string, err error) {
	packs, err := packsIn(safefs.Dir(from), "pack-", ".idx")
	for _, pack := range packs {
		name := receivedPrefix + strings.TrimPrefix(pack, "pack-")
		if err := m.workObjects().WriteFile("pack/"+name+".keep", nil, 0o644); err != nil {
			return nil, err
		}
		// Git sees a pack once it has its index.
		for _, extension := range []string{".pack", ".idx"} {
			err := safefs.Dir(from).Rename("pack/"+pack+extension, m.workObjects(), "pack/"+name+extension)
			if err != nil {
				return nil, err
			}
		}
		adopted = append(adopted, name)
	}
	return adopted, err
}

// joinReceived makes one pack of too many. It keeps every object.
func (m *Mirror) joinReceived(ctx context.Context) error {
	packs, err := packsIn(m.workObjects(), receivedPrefix, ".idx")
	if err != nil || len(packs) < mostReceivedPacks {
		return err
	}
	return m.replaceReceived(func(g git, pack string) error {
		names := strings.NewReader(strings.Join(packs, ".pack\n") + ".pack\n")
		return g.pipe(ctx, names, nil, "pack-objects", "--stdin-packs", "--quiet", "--non-empty", "--window=0", pack)
	})
}

// DropObjects removes what sandboxes have sent to work.git and no ref, reflog or
// index there uses any longer. It follows DropRefs.
func (c Checkout) DropObjects(ctx context.Context) error {
	m := c.Mirror
	// This clears the quarantine of a sync that was killed.
	if err := c.withQuarantine(ctx, func(string) error { return nil }); err != nil {
		return err
	}
	if packs, err := m.receivedPacks(); err != nil || len(packs) == 0 {
		return err
	}
	// The mirror's lock keeps the worktrees from coming and going while git reads them.
	return m.locked(ctx, nil, func() error {
		return m.lockPacks(ctx, func() error {
			err := m.replaceReceived(func(g git, pack string) error {
				return connect(
					func(ids io.Writer) error { return m.listInUse(ctx, g, ids) },
					func(ids io.Reader) error {
						return g.pipe(ctx, ids, nil, "pack-objects", "--quiet", "--non-empty", "--window=0", pack)
					})
			})
			// The user's `git gc` writes this cache, and `git fsck` wants every commit that it names.
			return errors.Join(err, removeFiles(m.workObjects(), "info/commit-graph", "info/commit-graphs"))
		})
	})
}

// holdSaved keeps from DropObjects what only an archive will name: the last commit
// that both sides had, and the content that is staged in the host's index.
func (c Checkout) holdSaved(ctx context.Context, host, synced string) error {
	if packs, err := c.Mirror.receivedPacks(); err != nil || len(packs) == 0 {
		return err
	}
	if synced != "" && synced != host {
		if err := c.updateRefs(ctx, refUpdate{name: c.ownRef(replacedRef + synced), to: synced}); err != nil {
			return err
		}
	}
	staged, err := git{dir: c.AdminDir()}.output(ctx, "diff-index", "--cached", "--raw", "--no-renames",
		"--ita-invisible-in-index", "--diff-filter=AMT", "HEAD", "--")
	if exitedWith(err, 128) {
		return nil // a damaged index or HEAD is saved as it is, and has no use for the content
	}
	var ids strings.Builder
	for line := range strings.Lines(staged) {
		if facts := strings.Fields(line); facts[1] != modeGitlink {
			ids.WriteString(facts[3] + "\n")
		}
	}
	if err != nil || ids.Len() == 0 {
		return err
	}
	pack := filepath.Join(string(c.Mirror.workObjects()), "pack", "pack")
	made, err := c.Mirror.work().ask(ctx, strings.NewReader(ids.String()), "pack-objects", "--quiet", "--window=0", pack)
	// A repack would drop this copy, since a received pack has the same objects.
	for id := range strings.FieldsSeq(made) {
		err = errors.Join(err, c.Mirror.workObjects().WriteFile("pack/pack-"+id+".keep", nil, 0o644))
	}
	return err
}

// listInUse writes the ids of the objects that work.git uses and that the git received has.
func (m *Mirror) listInUse(ctx context.Context, received git, to io.Writer) error {
	inUse := func(ids io.Writer) error {
		return m.work().pipe(ctx, nil, ids, "rev-list", "--objects", "--no-object-names",
			"--all", "--reflog", "--indexed-objects", "--not", "--alternate-refs")
	}
	lookUp := func(answers io.Writer) error {
		return connect(inUse, func(ids io.Reader) error {
			return received.pipe(ctx, ids, answers, "cat-file", "--buffer", "--batch-check=%(objectname)")
		})
	}
	return connect(lookUp, func(answers io.Reader) error {
		lines := bufio.NewScanner(answers)
		for lines.Scan() {
			if !strings.HasSuffix(lines.Text(), " missing") {
				if _, err := fmt.Fprintln(to, lines.Text()); err != nil {
					return err
				}
			}
		}
		return lines.Err()
	})
}

// replaceReceived has write make one pack in place of all the received ones. Its
// git sees these alone. The caller holds lockPacks.
func (m *Mirror) replaceReceived(write func(g git, pack string) error) error {
	old, err := m.receivedPacks()
	if err != nil {
		return err
	}
	return m.inScratch("repack", func(dir string) error {
		err := safefs.In(string(m.workObjects()), func(objects *safefs.Root) (err error) {
			for _, pack := range old {
				for _, file := range []string{pack + ".pack", pack + ".idx"} {
					err = errors.Join(err, objects.Symlink("repack/pack/"+file, "../../pack/"+file))
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		g := m.work().withEnv("GIT_OBJECT_DIRECTORY=" + dir)
		if err := write(g, filepath.Join(dir, "pack", "pack")); err != nil {
			return err
		}
		made, err := m.adoptPacks(dir)
		if err != nil {
			return err
		}
		if err := state.SyncDir(filepath.Join(string(m.workObjects()), "pack")); err != nil {
			return err
		}
		// `git maintenance` may have listed the packs here.
		files := []string{"pack/multi-pack-index"}
		for _, pack := range old {
			if !slices.Contains(made, pack) {
				files = append(files, "pack/"+pack+".idx", "pack/"+pack+".pack", "pack/"+pack+".keep")
			}
		}
		return removeFiles(m.workObjects(), files...)
	})
}

// removeFiles removes, in order, those of the files and folders that exist.
func removeFiles(dir safefs.Dir, names ...string) error {
	err := safefs.In(string(dir), func(root *safefs.Root) error {
		for _, name := range names {
			if err := root.RemoveAll(name); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
