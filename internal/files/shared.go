package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// The sections of an archive beside those of package snapshot.
const (
	sectionHome = "home"
	// SectionRecords holds the sandbox's folder on the host, with its audit log and checkpoints.
	SectionRecords = "records"
)

// Shared is Files in folders of the host, which the back end mounts.
type Shared struct {
	Checkout worktree.Checkout
	// Home is the sandbox's home, and Records its folder that only the host writes.
	Home, Records string
	Report        progress.Reporter
}

// Head implements Files.
func (s Shared) Head(ctx context.Context) (head Head, err error) {
	if status, unknown := s.Checkout.SyncStatus(); unknown == nil {
		head.Commit, head.Branch = status.Sandbox, status.Branch
	}
	head.Rebasing = s.Checkout.Rebasing()
	head.Fingerprint, err = Fingerprint(ctx, s.Checkout)
	return head, err
}

// Save implements Files.
func (s Shared) Save(ctx context.Context, to io.Writer, options SaveOptions) (manifest snapshot.Manifest, err error) {
	err = safefs.WriteArchive(to, func(archive *safefs.Archive) (err error) {
		if archive.Limit(options.Limit); options.Running {
			archive.Live()
		}
		if manifest, err = s.saveCheckout(ctx, archive, options); err != nil {
			return err
		}
		if options.Home {
			skip := func(entry safefs.Entry) bool { return IsCache(entry) || entry.Path == options.SkipInHome }
			err = archive.AddTree(ctx, sectionHome, s.Home, skip)
		}
		if err != nil || options.SkipRecord == nil {
			return err
		}
		return archive.AddTree(ctx, SectionRecords, s.Records, options.SkipRecord)
	})
	if err != nil || options.UnchangedSince.IsZero() {
		return manifest, err
	}
	if err := crashpoint.At("destroy.archived"); err != nil {
		return manifest, err
	}
	changed, err := ChangedSince(ctx, s.Checkout, manifest, options.UnchangedSince)
	return manifest, cmp.Or(err, fault.OnlyIf(changed, fmt.Errorf("the worktree %w", safefs.ErrChanged)))
}

func (s Shared) saveCheckout(
	ctx context.Context, archive *safefs.Archive, options SaveOptions,
) (snapshot.Manifest, error) {
	if !options.UnchangedRefs {
		return Save(ctx, s.Checkout, archive, options.Base, options.Also)
	}
	before, err := RefsFingerprint(ctx, s.Checkout)
	if err != nil {
		return snapshot.Manifest{}, err
	}
	manifest, err := Save(ctx, s.Checkout, archive, options.Base, options.Also)
	if err != nil {
		return manifest, err
	}
	after, err := RefsFingerprint(ctx, s.Checkout)
	return manifest, cmp.Or(err, fault.OnlyIf(after != before, fmt.Errorf("its index or a ref %w", safefs.ErrChanged)))
}

// Load implements Files.
func (s Shared) Load(ctx context.Context, from io.Reader, manifest snapshot.Manifest, options LoadOptions) (err error) {
	c := s.Checkout
	has, err := c.Mirror.Has(ctx, manifest.HostCommit())
	if err == nil && !has {
		manifest, err = Refetch(ctx, c.Mirror, manifest, options.Base, options.Transfer)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoMirror, err)
	}
	if err := c.Add(ctx, manifest.HostCommit(), s.Report); err != nil {
		return err
	}
	var unpacker safefs.Unpacker
	defer func() { err = errors.Join(err, unpacker.Close()) }()
	for section, dir := range map[string]string{sectionHome: s.Home, SectionRecords: s.Records} {
		if _, err := unpacker.Section(section, dir); err != nil {
			return err
		}
	}
	if err := Restore(ctx, c, &unpacker, from, manifest); err != nil {
		return err
	}
	if err := errors.Join(RepairGitDir(ctx, c, options.Branch), c.PinGitFile()); err != nil {
		return err
	}
	if options.NewBranch {
		err = SwitchToNewBranch(c, options.Branch)
	}
	if err != nil || options.RefsOf == "" {
		return err
	}
	return c.AdoptRefs(ctx, options.RefsOf)
}

// Remove implements Files.
func (s Shared) Remove(ctx context.Context, options RemoveOptions) (err error) {
	switch c := s.Checkout; {
	case options.KeepWorktree:
		err = s.keepWorktree()
	case options.Saved != nil:
		err = s.removeSaved(ctx, *options.Saved, options.SavedAt)
	case c.Mirror.Source.Key != "":
		err = Remove(ctx, c, s.Report)
	default:
		err = RemoveFiles(c)
	}
	if err := errors.Join(err, crashpoint.At("teardown.worktree")); err != nil {
		return err
	}
	// The home and the git directory lie side by side.
	return safefs.RemoveAll(filepath.Dir(s.Home))
}

func (s Shared) keepWorktree() error {
	c := s.Checkout
	if c.Mirror.Source.Key == "" || !safefs.Exists(c.Dir()) || !safefs.Exists(c.HostGitDir()) {
		return nil
	}
	return errors.Join(c.PinGitFile(), c.Keep())
}

// removeSaved removes a worktree that the trash has, less what was done on the host since then.
func (s Shared) removeSaved(ctx context.Context, saved snapshot.Manifest, at time.Time) (err error) {
	c, changed := s.Checkout, false
	if at.IsZero() {
		err = RemoveFiles(c)
	} else {
		changed, err = RemoveSavedFiles(ctx, c, saved, at)
	}
	switch {
	case err != nil:
		return err
	case changed:
		s.Report.Warn("%s was changed after the trash had saved it, so it is kept", c.Dir())
		return s.keepWorktree()
	case c.Mirror.Source.Key == "":
		return nil
	case c.ID == "":
		// With no id, no ref of the trash holds the commits that were made on the host.
		return Retire(ctx, c)
	}
	return RetireSaved(ctx, c, saved, s.Report)
}
