package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"

	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Load implements Files.
func (s Shared) Load(ctx context.Context, from io.Reader, saved snapshot.Manifest, options LoadOptions) error {
	c := s.Checkout
	if err := s.refetchIfGone(ctx, &saved, options); err != nil {
		return fmt.Errorf("%w: %w", ErrNoMirror, err)
	}
	if err := c.Add(ctx, saved.HostCommit(), s.Report); err != nil {
		return err
	}
	var unpacker safefs.Unpacker
	err := unpack(ctx, c, &unpacker, from, saved, folders{
		snapshot.SectionFiles: c.Dir(), snapshot.SectionHome: s.Home, SectionRecords: s.Records,
		snapshot.SectionGitDir: c.SandboxGitDir(), snapshot.SectionHostGitDir: c.HostGitDir(),
	})
	if err == nil {
		err = s.loadHostGitDir(ctx, saved)
	}
	if err == nil {
		err = repairGitDir(ctx, c, options.Branch)
	}
	if err == nil && options.NewBranch {
		err = switchToNewBranch(c, options.Branch)
	}
	// Close finds the folders by their names, so it comes before PinGitFile moves a repository out of the way.
	if err := errors.Join(err, unpacker.Close()); err != nil {
		return err
	}
	if err := c.PinGitFile(); err != nil || options.RefsOf == "" {
		return err
	}
	return c.Refs().Adopt(ctx, options.RefsOf)
}

// refetchIfGone fetches the source again if its mirror has been deleted. The host's side then starts over at the base,
// from where a sync brings it up to the sandbox's commits.
func (s Shared) refetchIfGone(ctx context.Context, saved *snapshot.Manifest, options LoadOptions) error {
	mirror := s.Checkout.Mirror
	if has, err := mirror.Has(ctx, saved.HostCommit()); has || err != nil {
		return err
	}
	if err := mirror.Update(ctx, options.Transfer); err != nil {
		return err
	}
	saved.Host, saved.Synced, saved.HostHead, saved.HostLost = "", options.Base, "", true
	_, err := mirror.Commit(ctx, options.Base, options.Transfer)
	return err
}

// loadHostGitDir adds what the archive leaves out of the host's git directory.
func (s Shared) loadHostGitDir(ctx context.Context, saved snapshot.Manifest) error {
	c := s.Checkout
	if !safefs.Exists(c.HostIndex().Path()) {
		if err := worktree.ReadTree(ctx, c.HostGit(), "HEAD"); err != nil {
			return err
		}
	}
	if saved.HostHead != "" {
		if err := safefs.Dir(c.HostGitDir()).WriteFile("HEAD", []byte(saved.HostHead), 0o644); err != nil {
			return err
		}
	}
	return c.Refs().Update(ctx, c.Refs().SetSynced(cmp.Or(saved.Synced, saved.HostCommit())))
}

// folders say where each section of a snapshot is unpacked.
type folders map[string]string

// unpackRecords reads an archive to its end, and takes only the records from it, or with no folder nothing.
func unpackRecords(ctx context.Context, archive io.Reader, records string) (err error) {
	var unpacker safefs.Unpacker
	if records != "" {
		_, err = unpacker.Section(SectionRecords, records)
	}
	if err == nil {
		err = unpacker.Unpack(ctx, archive, nil)
	}
	return errors.Join(err, unpacker.Close())
}

// roomFor bounds an archive that a guest has sent. Any other holds only what the host's disk has held before.
func roomFor(saved snapshot.Manifest, dir string) (*safefs.Room, error) {
	if saved.HostPart == 0 {
		return nil, nil
	}
	return safefs.NewRoom(dir, mostSaved)
}

func unpack(
	ctx context.Context, c worktree.Checkout, unpacker *safefs.Unpacker, archive io.Reader, saved snapshot.Manifest,
	to folders,
) error {
	base, err := baseTree(ctx, c, saved.Base)
	if err != nil {
		return err
	}
	if saved.HostLost {
		delete(to, snapshot.SectionHostGitDir)
	}
	if saved.HostPart > 0 {
		if err := unpackRecords(ctx, io.LimitReader(archive, saved.HostPart), to[SectionRecords]); err != nil {
			return err
		}
		// A guest has sent the rest, from a disk that may tell more names apart than this one.
		delete(to, SectionRecords)
		delete(to, snapshot.SectionHostGitDir)
		unpacker.NoReplace = true
	}
	roots := map[string]*safefs.Root{}
	for section, dir := range to {
		if roots[section], err = unpacker.Section(section, dir); err != nil {
			return err
		}
	}
	if unpacker.Room, err = roomFor(saved, to[snapshot.SectionFiles]); err != nil {
		return err
	}
	root := roots[snapshot.SectionFiles]
	// The archive may hold a repository that had taken this file's place. PinGitFile sorts that out.
	if err := safefs.IgnoreMissing(root.Remove(".git")); err != nil {
		return err
	}
	unchanged, err := snapshot.Unpack(ctx, unpacker, archive, maps.Keys(base.Entries))
	if err != nil {
		return err
	}
	return base.ReadEach(ctx, unchanged, func(name string, mode fs.FileMode, content io.Reader) error {
		if unpacker.NoReplace {
			if err := safefs.CheckFree(root, name); err != nil {
				return err
			}
		}
		if mode.Type() != fs.ModeSymlink {
			return root.Write(name, content, mode&^saved.Umask)
		}
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return root.Symlink(name, string(target))
	})
}
