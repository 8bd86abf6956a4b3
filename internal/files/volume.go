package files

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Volume is Files in volumes of the back end, which are the truth. The host has a branch with the last commit that it
// has received, and no copy of the files.
type Volume struct {
	// Checkout has its Volumes set.
	Checkout worktree.Checkout
	// Records is the sandbox's folder that only the host writes.
	Records string
	Report  progress.Reporter
	Engine  Engine
}

// Engine is what a Volume needs of the back end.
type Engine interface {
	// MakeVolumes makes those that are missing.
	MakeVolumes(ctx context.Context) error
	// Reader leads to the sandbox's guest, or to a helper's if the sandbox doesn't run.
	Reader() fileops.Guest
	// Helper is a temporary container with no network, which may write the volumes. Its first call starts it.
	Helper() Helper
}

// Helper is a guest that also runs the image's git.
type Helper interface {
	fileops.Guest
	git.Guest
	CopyIn(ctx context.Context, to guest.Destination, pack func(io.Writer) error) error
}

func (v Volume) withHelper(use func(Helper) error) error {
	helper := v.Engine.Helper()
	return errors.Join(use(helper), helper.Close())
}

// Folders implements Files.
func (v Volume) Folders() Folders {
	return Folders{v.Checkout, hostpath.GuestHome, func() fileops.Guest { return v.Engine.Helper() }}
}

// onHost is the part of the files that the host has: the branch, the records, and the copy of the refs.
func (v Volume) onHost() Shared {
	home := filepath.Join(filepath.Dir(v.Checkout.SandboxGitDir()), "home")
	return Shared{Checkout: v.Checkout, Home: home, Records: v.Records, Report: v.Report}
}

// Create implements Files.
func (v Volume) Create(ctx context.Context, commit string) error {
	if err := v.Checkout.Add(ctx, commit, v.Report); err != nil {
		return err
	}
	if err := safefs.Dir(v.Checkout.SandboxGitDir()).Make(0o755); err != nil {
		return err
	}
	return v.Engine.MakeVolumes(ctx)
}

// Head implements Files.
func (v Volume) Head(ctx context.Context) (Head, error) { return v.Folders().head(ctx) }

// Remove implements Files. The volumes go with all else that the sandbox has in its back end.
func (v Volume) Remove(ctx context.Context, options RemoveOptions) error {
	return v.onHost().Remove(ctx, options)
}

// Add implements Files.
func (v Volume) Add(ctx context.Context, seed Seed) error {
	return v.withStaging(func(staged Shared) error {
		if err := staged.Add(ctx, seed); err != nil {
			return err
		}
		return v.withHelper(func(helper Helper) error {
			return send(ctx, helper, fileops.UnpackRequest{}, stagedFiles(staged), stagedHome(staged))
		})
	})
}

// withStaging gives use empty folders of the host's, in which to make ready what it then sends to the volumes.
func (v Volume) withStaging(use func(Shared) error) error {
	staged := v.onHost()
	dir := filepath.Join(v.Checkout.HostGitDir(), "foundry-staging")
	staged.Checkout.Staging, staged.Home = dir, filepath.Join(dir, "home")
	return safefs.WithScratch(dir, func() error {
		for _, folder := range []string{staged.Checkout.Dir(), staged.Checkout.SandboxGitDir(), staged.Home} {
			if err := safefs.Dir(folder).Make(0o755); err != nil {
				return err
			}
		}
		return use(staged)
	})
}

// shipment is a folder of the host's whose content is added to one in a volume.
type shipment struct {
	section, from, to string
	skip              func(safefs.Entry) bool
}

func stagedFiles(s Shared) shipment {
	return shipment{section: snapshot.SectionFiles, from: s.Checkout.Dir(), to: worktree.GuestWorkspace}
}

func stagedGitDir(s Shared) shipment {
	return shipment{section: snapshot.SectionGitDir, from: s.Checkout.SandboxGitDir(), to: worktree.GuestGitDir}
}

func stagedHome(s Shared) shipment {
	return shipment{section: snapshot.SectionHome, from: s.Home, to: hostpath.GuestHome}
}

// send completes request with the folders, and carries it out.
func send(ctx context.Context, there fileops.Guest, request fileops.UnpackRequest, folders ...shipment) error {
	request.To, request.KeepFolders = map[string]string{snapshot.SectionFiles: worktree.GuestWorkspace}, true
	for _, folder := range folders {
		request.To[folder.section] = folder.to
	}
	_, err := fileops.Unpack.Do(ctx, there, request, nil, func(to io.Writer) error {
		return safefs.WriteArchive(to, func(archive *safefs.Archive) error {
			for _, folder := range folders {
				if err := archive.AddTree(ctx, folder.section, folder.from, folder.skip); err != nil {
					return err
				}
			}
			return nil
		})
	})
	return err
}
