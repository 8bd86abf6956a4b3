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

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// The packs that came from sandboxes are told by their names, and each has a .keep
// file, so that no repack mixes them with the user's own objects, which never go.
const receivedPrefix = "received-"

// MostReceivedPacks is how many may gather before they are joined. Each slows git a little.
const MostReceivedPacks = 24

// lockPacks runs change while nobody else adds or removes a received pack.
func (m *Mirror) lockPacks(ctx context.Context, change func() error) error {
	lock, err := state.Acquire(ctx, m.Home.Lock("packs", m.Source.Key), nil)
	if err != nil {
		return err
	}
	return errors.Join(change(), lock.Unlock())
}

// ReceivedPacks lists them with no extension, those that a kill has left incomplete too.
func (m *Mirror) ReceivedPacks() (packs []string, err error) {
	return packsIn(m.WorkObjects(), receivedPrefix, ".keep")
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
		if err := m.WorkObjects().WriteFile("pack/"+name+".keep", nil, 0o644); err != nil {
			return nil, err
		}
		// Git sees a pack once it has its index.
		for _, extension := range []string{".pack", ".idx"} {
			err := safefs.Dir(from).Rename("pack/"+pack+extension, m.WorkObjects(), "pack/"+name+extension)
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
	packs, err := packsIn(m.WorkObjects(), receivedPrefix, ".idx")
	if err != nil || len(packs) < MostReceivedPacks {
		return err
	}
	return m.replaceReceived(func(g git.Repo, pack string) error {
		names := strings.NewReader(strings.Join(packs, ".pack\n") + ".pack\n")
		return g.Pipe(ctx, names, nil, "pack-objects", "--stdin-packs", "--quiet", "--non-empty", "--window=0", pack)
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
	if packs, err := m.ReceivedPacks(); err != nil || len(packs) == 0 {
		return err
	}
	// The mirror's lock keeps the worktrees from coming and going while git reads them.
	return m.Locked(ctx, nil, func() error {
		return m.lockPacks(ctx, func() error {
			err := m.replaceReceived(func(g git.Repo, pack string) error {
				return git.Connect(
					func(ids io.Writer) error { return m.listInUse(ctx, g, ids) },
					func(ids io.Reader) error {
						return g.Pipe(ctx, ids, nil, "pack-objects", "--quiet", "--non-empty", "--window=0", pack)
					})
			})
			// The user's `git gc` writes this cache, and `git fsck` wants every commit that it names.
			return errors.Join(err, safefs.RemoveFiles(m.WorkObjects(), "info/commit-graph", "info/commit-graphs"))
		})
	})
}

// HoldSaved keeps from DropObjects what only an archive will name: the last commit
// that both sides had, and the content that is staged in the host's index.
func (c Checkout) HoldSaved(ctx context.Context, host, synced string) error {
	if packs, err := c.Mirror.ReceivedPacks(); err != nil || len(packs) == 0 {
		return err
	}
	if synced != "" && synced != host {
		if err := c.UpdateRefs(ctx, RefUpdate{Name: c.OwnRef(ReplacedRef + synced), To: synced}); err != nil {
			return err
		}
	}
	staged, err := git.Repo{Dir: c.HostGitDir()}.Output(ctx, "diff-index", "--cached", "--raw", "--no-renames",
		"--ita-invisible-in-index", "--diff-filter=AMT", "HEAD", "--")
	if git.ExitedWith(err, 128) {
		return nil // a damaged index or HEAD is saved as it is, and has no use for the content
	}
	var ids strings.Builder
	for line := range strings.Lines(staged) {
		if facts := strings.Fields(line); facts[1] != git.ModeGitlink {
			ids.WriteString(facts[3] + "\n")
		}
	}
	if err != nil || ids.Len() == 0 {
		return err
	}
	pack := filepath.Join(string(c.Mirror.WorkObjects()), "pack", "pack")
	made, err := c.Mirror.Work().Ask(ctx, strings.NewReader(ids.String()), "pack-objects", "--quiet", "--window=0", pack)
	// A repack would drop this copy, since a received pack has the same objects.
	for id := range strings.FieldsSeq(made) {
		err = errors.Join(err, c.Mirror.WorkObjects().WriteFile("pack/pack-"+id+".keep", nil, 0o644))
	}
	return err
}

// listInUse writes the ids of the objects that work.git uses and that the git received has.
func (m *Mirror) listInUse(ctx context.Context, received git.Repo, to io.Writer) error {
	inUse := func(ids io.Writer) error {
		return m.Work().Pipe(ctx, nil, ids, "rev-list", "--objects", "--no-object-names",
			"--all", "--reflog", "--indexed-objects", "--not", "--alternate-refs")
	}
	lookUp := func(answers io.Writer) error {
		return git.Connect(inUse, func(ids io.Reader) error {
			return received.Pipe(ctx, ids, answers, "cat-file", "--buffer", "--batch-check=%(objectname)")
		})
	}
	return git.Connect(lookUp, func(answers io.Reader) error {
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
func (m *Mirror) replaceReceived(write func(g git.Repo, pack string) error) error {
	old, err := m.ReceivedPacks()
	if err != nil {
		return err
	}
	return m.inScratch("repack", func(dir string) error {
		err := safefs.In(string(m.WorkObjects()), func(objects *safefs.Root) (err error) {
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
		g := m.Work().WithEnv("GIT_OBJECT_DIRECTORY=" + dir)
		if err := write(g, filepath.Join(dir, "pack", "pack")); err != nil {
			return err
		}
		made, err := m.adoptPacks(dir)
		if err != nil {
			return err
		}
		if err := state.SyncDir(filepath.Join(string(m.WorkObjects()), "pack")); err != nil {
			return err
		}
		// `git maintenance` may have listed the packs here.
		files := []string{"pack/multi-pack-index"}
		for _, pack := range old {
			if !slices.Contains(made, pack) {
				files = append(files, "pack/"+pack+".idx", "pack/"+pack+".pack", "pack/"+pack+".keep")
			}
		}
		return safefs.RemoveFiles(m.WorkObjects(), files...)
	})
}
