package record

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"foundry/internal/fault"
	"foundry/internal/fileops"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// CheckFolders names a folder of the sandbox that somebody has deleted, if there is one.
func (box *Sandbox) CheckFolders() error {
	checkout := box.Checkout()
	for _, part := range [][2]string{
		{"worktree", checkout.Dir()},
		{"git directory on the host", checkout.HostGitDir()},
		{"own git directory", checkout.SandboxGitDir()},
	} {
		if !safefs.Exists(part[1]) && (part[1] != checkout.Dir() || !box.InVolumes()) {
			return fault.New(fault.NotFound, "its %s is gone: %s", part[0], part[1]).
				Hint("`foundry destroy %[1]s && foundry restore %[1]s` makes it again from what is left", box.Name)
		}
	}
	return nil
}

// ExplainLoss puts the cause in place of a bare "no such file".
func (box *Sandbox) ExplainLoss(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if lost := box.CheckFolders(); lost != nil {
			return lost
		}
	}
	return err
}

// Path joins parts to the sandbox's host-only folder.
func (box *Sandbox) Path(parts ...string) string {
	return filepath.Join(append([]string{box.Host.Home.Sandbox(box.Name)}, parts...)...)
}

// The files in a sandbox's folder.
const (
	StateFile    = "state.json"
	ComposeFile  = "compose.yaml"
	ActivityFile = "activity"
	// WorkFile, in the format WorkVersion, caches what the sandbox's git has reported.
	WorkFile    = "work.json"
	WorkVersion = 1
	// ScratchFolder holds what is being written or removed.
	ScratchFolder = "scratch"
	// JobsFolder has a folder for each job, with its record and its output.
	JobsFolder = "jobs"
	// BackupFile lies in the host's git directory, so that it outlives the sandbox's folder.
	BackupFile = "foundry-state.json"
)

// HomeDir is the host folder that the sandbox has as its home. The sandbox writes it.
func (box *Sandbox) HomeDir() string { return box.Path("guest", "home") }

// Checkout returns the sandbox's files and git directories.
func (box *Sandbox) Checkout() worktree.Checkout {
	checkout := worktree.Checkout{Mirror: worktree.MirrorOf(box.Host.Home, box.Source), ID: box.ID, Name: box.Name}
	if box.InVolumes() {
		checkout.Volumes = func() fileops.Guest { return box.Host.Volumes(box).Reader() }
	}
	return checkout
}

// HostSide is what follows the sandbox's commits on the host.
func (box *Sandbox) HostSide() string {
	if box.InVolumes() {
		return "branch"
	}
	return "worktree"
}

// Files returns the sandbox's workspace, git directory and home.
func (box *Sandbox) Files() files.Files {
	checkout, report := box.Checkout(), box.Host.Report
	if box.InVolumes() {
		return files.Volume{Checkout: checkout, Records: box.Path(), Report: report, Engine: box.Host.Volumes(box)}
	}
	return files.Shared{Checkout: checkout, Home: box.HomeDir(), Records: box.Path(), Report: report}
}

// The host-written folder that a sandbox reads, and its files.
const (
	EtcFolder    = "etc"
	BinFolder    = "bin"
	GitFileMount = "git-cover"
	PasswdFile   = "passwd"
	GroupFile    = "group"
	CAFile       = "ca-bundle.pem"
	TmuxFile     = "tmux.conf"
	IDFile       = "id"
	CommandFile  = "command"
)

// What foundry mounts read-only, as the sandbox sees it.
const (
	GuestEtc   = "/foundry/etc"
	GuestRelay = "/foundry/relay"
	GuestCA    = GuestEtc + "/" + CAFile
	// GuestBin has the programs that foundry adds. It lies in GuestEtc, since each mount slows a start.
	GuestBin = GuestEtc + "/" + BinFolder
)

// Workdir is the folder that commands start in, as the sandbox sees it.
func (box *Sandbox) Workdir() string { return path.Join(hostpath.Workspace, box.Settings.Workdir) }
