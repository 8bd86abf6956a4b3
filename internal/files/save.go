package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// Save implements Files.
func (s Shared) Save(ctx context.Context, to io.Writer, options SaveOptions) (manifest snapshot.Manifest, err error) {
	manifest.Base = options.Base
	err = safefs.WriteArchive(to, func(archive *safefs.Archive) (err error) {
		archive.Limit, archive.Live = options.Limit, options.Running
		if err := s.saveCheckout(ctx, archive, &manifest, options); err != nil {
			return err
		}
		return s.saveRecords(ctx, archive, options)
	})
	if err != nil || options.UnchangedSince.IsZero() {
		return manifest, err
	}
	if err := crashpoint.At("destroy.archived"); err != nil {
		return manifest, err
	}
	commit, err := s.Checkout.HostCommit()
	changed := manifest.Host != "" && (commit != manifest.Host || err != nil)
	if !changed {
		changed, err = s.changedSince(ctx, s.Checkout.Dir(), manifest, options.UnchangedSince)
	}
	return manifest, cmp.Or(err, fault.OnlyIf(changed, fmt.Errorf("the worktree %w", safefs.ErrChanged)))
}

func (s Shared) saveRecords(ctx context.Context, to *safefs.Archive, options SaveOptions) error {
	if options.SkipRecord == nil {
		return nil
	}
	return to.AddTree(ctx, SectionRecords, s.Records, options.SkipRecord)
}

// saveCheckout adds the files, both git directories and perhaps the home, as bytes that the host doesn't interpret, and
// fills in the manifest. If that has no Base, every file is stored.
func (s Shared) saveCheckout(ctx context.Context, to *safefs.Archive, m *snapshot.Manifest, options SaveOptions) error {
	c := s.Checkout
	if m.Base != "" {
		if err := s.saveHostGitDir(ctx, to, m); err != nil {
			return err
		}
	}
	w, err := workspace(ctx, c, m.Base, m.Host)
	if err != nil {
		return err
	}
	gone, err := options.request(w, s.Home).AddTo(ctx, to, m)
	if gone && err == nil {
		err = s.saveWithoutFiles(ctx, to, m)
	}
	if err != nil || !options.UnchangedRefs || m.Host == "" {
		return err
	}
	after, err := c.HostCommit()
	return cmp.Or(err, fault.OnlyIf(after != m.Host, fmt.Errorf("the host's branch %w", safefs.ErrChanged)))
}

// saveWithoutFiles lets the last commit stand in for a worktree that has been deleted, which would otherwise come back
// with every file marked for deletion.
func (s Shared) saveWithoutFiles(ctx context.Context, archive *safefs.Archive, m *snapshot.Manifest) error {
	m.Base = m.HostCommit()
	tree, err := baseTree(ctx, s.Checkout, m.Base)
	if err != nil {
		return err
	}
	for _, name := range tree.Gitlinks() {
		err = errors.Join(err, archive.Note(snapshot.SectionDeleted, name))
	}
	return err
}

func (s Shared) noteHostCommits(m *snapshot.Manifest) (err error) {
	if m.Host, err = s.Checkout.HostCommit(); err == nil {
		m.Synced, err = s.Checkout.Refs().Synced()
	}
	return err
}

func (s Shared) saveHostGitDir(ctx context.Context, to *safefs.Archive, m *snapshot.Manifest) (err error) {
	c, refs := s.Checkout, s.Checkout.Refs()
	if err := s.noteHostCommits(m); err != nil {
		return err
	}
	if m.HostHead, err = c.HostHead(); err != nil {
		return err
	}
	var holds []git.RefUpdate
	// The branch may be about to go, and with it the only ref to the host's own commits.
	if m.Host != "" && m.Host != m.Synced {
		holds = append(holds, refs.Hold(m.Host))
	}
	// Nothing else holds the commits of a detached HEAD against the user's `git gc`.
	if id := strings.TrimSpace(m.HostHead); git.IsObjectID(id) {
		holds = append(holds, refs.Hold(id))
	}
	if err := errors.Join(c.HoldSaved(ctx, m.Host, m.Synced), refs.Update(ctx, slices.Compact(holds)...)); err != nil {
		return err
	}
	// These tie the directory to one name and place, and are made anew.
	return to.AddTree(ctx, snapshot.SectionHostGitDir, c.HostGitDir(), func(entry safefs.Entry) bool {
		return slices.Contains([]string{"HEAD", "gitdir", "commondir", "locked"}, entry.Path) ||
			strings.HasPrefix(entry.Path, "foundry-") || strings.HasPrefix(entry.Path, "index.")
	})
}
