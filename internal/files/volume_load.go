package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Load implements Files. The volumes are on the disk when it returns.
func (v Volume) Load(ctx context.Context, from io.Reader, saved snapshot.Manifest, options LoadOptions) error {
	if err := v.onHost().refetchIfGone(ctx, &saved, options); err != nil {
		return fmt.Errorf("%w: %w", ErrNoMirror, err)
	}
	saved.Synced = cmp.Or(saved.Synced, saved.HostCommit())
	if err := v.Create(ctx, saved.Synced); err != nil {
		return err
	}
	err := v.withHelper(func(helper Helper) error {
		if err := v.sendObjects(ctx, helper); err != nil {
			return err
		}
		request := fileops.UnpackRequest{GitFile: worktree.GuestGitFile, To: folders{
			snapshot.SectionFiles: worktree.GuestWorkspace, snapshot.SectionGitDir: worktree.GuestGitDir,
			snapshot.SectionHome: hostpath.GuestHome,
		}}
		archive := func(to io.Writer) error { return forward(ctx, to, from, saved, v.Records) }
		if err := unpackInGuest(ctx, v.Checkout, helper, request, archive, saved); err != nil {
			return err
		}
		if err := v.loadGitDir(ctx, helper, options); err != nil {
			return err
		}
		return syncVolumes(ctx, helper)
	})
	if err == nil {
		err = v.keepHostCommits(ctx, saved)
	}
	if err != nil || options.RefsOf == "" {
		return err
	}
	return v.Checkout.Refs().Adopt(ctx, options.RefsOf)
}

// forward passes an archive on to a guest, and unpacks its records, unless that folder is "".
func forward(ctx context.Context, to io.Writer, archive io.Reader, saved snapshot.Manifest, records string) error {
	own := io.TeeReader(archive, to) // One of shared folders has the records among the rest.
	if saved.HostPart > 0 {
		own = io.LimitReader(archive, saved.HostPart)
	}
	if err := unpackRecords(ctx, own, records); err != nil {
		return err
	}
	_, err := io.Copy(to, archive)
	return err
}

// unpackInGuest is unpack for volumes. The host sends all files of the base, and so needn't open what a guest saved.
func unpackInGuest(
	ctx context.Context, c worktree.Checkout, guest fileops.Guest, request fileops.UnpackRequest,
	archive fileops.Input, saved snapshot.Manifest,
) error {
	base, err := baseTree(ctx, c, saved.Base)
	if err != nil {
		return err
	}
	names, inputs := base.Names("."), []fileops.Input{archive}
	if request.Base = snapshot.PathsOf(names...); len(names) > 0 {
		inputs = append(inputs, func(to io.Writer) error { return writeTree(ctx, to, base, saved.Umask) })
	}
	_, err = fileops.Unpack.Do(ctx, guest, request, nil, inputs...)
	return err
}

// writeTree writes an archive of a commit's files.
func writeTree(ctx context.Context, to io.Writer, tree *git.Tree, umask fs.FileMode) error {
	return safefs.WriteArchive(to, func(archive *safefs.Archive) error {
		add := func(name string, mode fs.FileMode, content *io.LimitedReader) error {
			return archive.AddContent(snapshot.SectionFiles, name, mode&^umask, content.N, content)
		}
		return tree.ReadEachSized(ctx, tree.Names("."), add)
	})
}

// loadGitDir makes the git directory anew if the archive had none, and puts it on the branch that the options want.
func (v Volume) loadGitDir(ctx context.Context, helper Helper, options LoadOptions) error {
	refs, err := fileops.ReadRefs.Do(ctx, helper, worktree.GuestGitDir)
	if err != nil {
		return err
	}
	if len(refs.Top) == 0 || options.NewBranch {
		err = v.withStaging(func(staged Shared) error {
			if err := stageGitDir(ctx, staged.Checkout, refs, options.Branch); err != nil {
				return err
			}
			return send(ctx, helper, fileops.UnpackRequest{}, stagedGitDir(staged))
		})
	}
	if err != nil {
		return err
	}
	return worktree.Look(ctx, v.Checkout, helper)
}

// stageGitDir writes what a git directory with these refs lacks to be on a branch.
func stageGitDir(ctx context.Context, staged worktree.Checkout, refs fileops.Refs, branch string) error {
	if len(refs.Top) == 0 {
		return repairGitDir(ctx, staged, branch)
	}
	commit := refs.Values["HEAD"]
	if ref, symbolic := strings.CutPrefix(commit, "ref: "); symbolic {
		commit = refs.Values[ref]
	} else if commit == "" {
		return errors.New("its git directory can't be read")
	}
	return safefs.In(staged.SandboxGitDir(), func(root *safefs.Root) error { return startBranch(root, branch, commit) })
}

// keepHostCommits is for an archive of shared folders, in which the user had made commits that the sandbox lacks.
func (v Volume) keepHostCommits(ctx context.Context, saved snapshot.Manifest) error {
	refs, commits := v.Checkout.Refs(), map[string]bool{}
	for _, commit := range []string{saved.Host, strings.TrimSpace(saved.HostHead)} {
		if git.IsObjectID(commit) && commit != saved.Synced {
			commits[commit] = true
		}
	}
	for _, commit := range slices.Sorted(maps.Keys(commits)) {
		if err := refs.Update(ctx, refs.Keep(commit)); err != nil {
			return err
		}
		v.Report.Warn("%s has its files, but not the last commits that were made on the host; they are on the branch "+
			"%s in %s", v.Checkout.Name, refs.KeptBranch(commit), v.Checkout.Mirror.WorkDir())
	}
	return nil
}
