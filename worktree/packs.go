package worktree

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// receivedPacks are the packs of work.git that came from sandboxes. They are told by their names, and each has a
// .keep file, so that no repack mixes them with the user's own objects, which are never removed.
type receivedPacks struct{ mirror *Mirror }

const (
	receivedPrefix = "received-"
	// mostReceivedPacks is how many may gather before they are joined. Each slows git a little.
	mostReceivedPacks = 24
)

func (p receivedPacks) objects() safefs.Dir { return safefs.Dir(p.mirror.WorkObjects()) }

// withLock runs change while nobody else adds or removes a received pack.
func (p receivedPacks) withLock(ctx context.Context, change func() error) error {
	return state.WithLock(ctx, p.mirror.Home.Lock("packs", p.mirror.Source.Key), nil, change)
}

// list includes the packs that a kill has left incomplete.
func (p receivedPacks) list() ([]string, error) { return packsIn(p.objects(), receivedPrefix, ".keep") }

// packsIn lists the packs that have a file with extension, by their names without it.
func packsIn(objects safefs.Dir, prefix, extension string) (packs []string, err error) {
	entries, err := objects.ReadDir("pack")
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), extension); ok && strings.HasPrefix(name, prefix) {
			packs = append(packs, name)
		}
	}
	return packs, safefs.IgnoreMissing(err)
}

// add moves the pack of a quarantine to work.git, and sets the ref that holds its commit against DropObjects.
func (p receivedPacks) add(ctx context.Context, quarantine string, hold git.RefUpdate) error {
	return p.withLock(ctx, func() error {
		if err := p.joinIfMany(ctx); err != nil {
			return err
		}
		if _, err := p.moveIn(safefs.Dir(quarantine)); err != nil {
			return err
		}
		// Only a holder of the lock writes this ref, so a lock file is a killed git's.
		if err := safefs.Dir(p.mirror.WorkDir()).RemoveAll(hold.Name + ".lock"); err != nil {
			return err
		}
		return p.mirror.Work().UpdateRefs(ctx, hold)
	})
}

// moveIn moves the packs of an object folder to work.git, and returns their names there.
func (p receivedPacks) moveIn(from safefs.Dir) (moved []string, err error) {
	packs, err := packsIn(from, "pack-", ".idx")
	for _, pack := range packs {
		name := receivedPrefix + strings.TrimPrefix(pack, "pack-")
		if err := p.objects().WriteFile("pack/"+name+".keep", nil, 0o644); err != nil {
			return nil, err
		}
		// Git sees a pack once it has its index.
		for _, extension := range []string{".pack", ".idx"} {
			if err := from.Rename("pack/"+pack+extension, p.objects(), "pack/"+name+extension); err != nil {
				return nil, err
			}
		}
		moved = append(moved, name)
	}
	return moved, err
}

// joinIfMany makes one pack of too many. It keeps every object.
func (p receivedPacks) joinIfMany(ctx context.Context) error {
	packs, err := packsIn(p.objects(), receivedPrefix, ".idx")
	if err != nil || len(packs) < mostReceivedPacks {
		return err
	}
	return p.replace(func(g git.Repo, pack string) error {
		names := strings.NewReader(strings.Join(packs, ".pack\n") + ".pack\n")
		return g.Pipe(ctx, names, nil, "pack-objects", "--stdin-packs", "--quiet", "--non-empty", "--window=0", pack)
	})
}

// replace has write make one pack in place of all the received ones, which are all that its git sees. The caller
// holds the lock.
func (p receivedPacks) replace(write func(g git.Repo, pack string) error) error {
	old, err := p.list()
	if err != nil {
		return err
	}
	dir := filepath.Join(p.mirror.WorkObjects(), "repack")
	return safefs.WithScratch(dir, func() error {
		err := safefs.In(p.mirror.WorkObjects(), func(objects *safefs.Root) (err error) {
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
		if err := write(p.mirror.Work().WithObjects(dir), filepath.Join(dir, "pack", "pack")); err != nil {
			return err
		}
		made, err := p.moveIn(safefs.Dir(dir))
		if err != nil {
			return err
		}
		if err := state.SyncDir(filepath.Join(p.mirror.WorkObjects(), "pack")); err != nil {
			return err
		}
		// `git maintenance` may have listed the old packs here.
		stale := []string{"pack/multi-pack-index"}
		for _, pack := range old {
			if !slices.Contains(made, pack) {
				stale = append(stale, "pack/"+pack+".idx", "pack/"+pack+".pack", "pack/"+pack+".keep")
			}
		}
		return p.objects().RemoveAll(stale...)
	})
}

// DropObjects removes what sandboxes have sent to work.git and no ref, reflog or index there uses any longer. Call it
// after Refs.Drop.
func (c Checkout) DropObjects(ctx context.Context) error {
	// This clears the quarantine of a sync that was killed.
	if err := withIncoming(ctx, c, func(string) error { return nil }); err != nil {
		return err
	}
	p := receivedPacks{c.Mirror}
	if packs, err := p.list(); err != nil || len(packs) == 0 {
		return err
	}
	// The mirror's lock keeps worktrees from coming and going while git reads them.
	return c.Mirror.WithLock(ctx, nil, func() error {
		return p.withLock(ctx, func() error {
			err := p.replace(func(g git.Repo, pack string) error { return p.packUsed(ctx, g, pack) })
			// The user's `git gc` writes this cache, and `git fsck` wants every commit that it names.
			return errors.Join(err, p.objects().RemoveAll("info/commit-graph", "info/commit-graphs"))
		})
	})
}

// packUsed packs the objects that work.git uses and that the git received has.
func (p receivedPacks) packUsed(ctx context.Context, received git.Repo, pack string) error {
	list := func(ids io.Writer) error {
		return p.mirror.Work().Read(ctx, nil, func(used io.Reader) error {
			return received.Read(ctx, used, func(answers io.Reader) error { return copyFound(ids, answers) },
				"cat-file", "--buffer", "--batch-check=%(objectname)")
		}, "rev-list", "--objects", "--no-object-names", "--all", "--reflog", "--indexed-objects",
			"--not", "--alternate-refs")
	}
	return git.Connect(list, func(ids io.Reader) error {
		return received.Pipe(ctx, ids, nil, "pack-objects", "--quiet", "--non-empty", "--window=0", pack)
	})
}

// copyFound copies the answers of `git cat-file --batch-check`, other than those for missing objects.
func copyFound(to io.Writer, answers io.Reader) error {
	lines := bufio.NewScanner(answers)
	for lines.Scan() {
		if !strings.HasSuffix(lines.Text(), " missing") {
			if _, err := fmt.Fprintln(to, lines.Text()); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

// HoldSaved keeps from DropObjects what only a snapshot will name: the last commit that both sides had, and the
// content that is staged in the host's index.
func (c Checkout) HoldSaved(ctx context.Context, host, synced string) error {
	p := receivedPacks{c.Mirror}
	if packs, err := p.list(); err != nil || len(packs) == 0 {
		return err
	}
	if synced != "" && synced != host {
		if err := c.Refs().Update(ctx, c.Refs().Hold(synced)); err != nil {
			return err
		}
	}
	staged, err := git.Repo{Dir: c.HostGitDir()}.Output(ctx, "diff-index", "--cached", "--raw", "--no-renames",
		"--ita-invisible-in-index", "--diff-filter=AMT", "HEAD", "--")
	if git.ExitCode(err) == 128 {
		return nil // a damaged index or HEAD is saved as it is, and has no use for the content
	}
	var ids bytes.Buffer
	for line := range strings.Lines(staged) {
		if facts := strings.Fields(line); facts[1] != git.ModeGitlink {
			ids.WriteString(facts[3] + "\n")
		}
	}
	if err != nil || ids.Len() == 0 {
		return err
	}
	pack := filepath.Join(c.Mirror.WorkObjects(), "pack", "pack")
	made, err := c.Mirror.Work().OutputWith(ctx, &ids, "pack-objects", "--quiet", "--window=0", pack)
	// A repack would drop this copy, since a received pack has the same objects.
	for id := range strings.FieldsSeq(made) {
		err = errors.Join(err, p.objects().WriteFile("pack/pack-"+id+".keep", nil, 0o644))
	}
	return err
}
