package worktree

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// GuestGitFile is the content of the read-only file that is mounted over the worktree's .git in a sandbox.
const GuestGitFile = "gitdir: " + GuestGitDir + "\n"

// ErrGitFileChanged says that the worktree's .git is no longer the file that the mount lies on. The sandbox can then
// write it, and so choose the config of the user's git.
var ErrGitFileChanged = errors.New("the worktree's .git file was changed or replaced")

// pinFile, in the host's git directory, holds the inode of the worktree's .git.
const pinFile = "foundry-seal"

// PinGitFile makes .git foundry's own file again if need be, and remembers it for CheckGitFile. No container may be
// running on the worktree.
func (c Checkout) PinGitFile() error {
	if c.InVolumes() {
		return nil
	}
	folder, gitDir := safefs.Dir(c.Dir()), safefs.Dir(c.HostGitDir())
	if gitFileInode(c) == "" {
		// What stands there may be a repository with work in it.
		err := folder.Rename(".git", folder, fmt.Sprintf("git-replaced-%d", time.Now().Unix()))
		if err := safefs.IgnoreMissing(err); err != nil {
			return err
		}
		if err := folder.WriteFile(".git", []byte("gitdir: "+c.HostGitDir()+"\n"), 0o644); err != nil {
			return err
		}
	}
	// The pin is never missing, not for a moment, since that marks a worktree as the user's own.
	if err := gitDir.WriteFile(pinFile+".new", []byte(gitFileInode(c)), 0o644); err != nil {
		return err
	}
	return gitDir.Rename(pinFile+".new", gitDir, pinFile)
}

// CheckGitFile returns ErrGitFileChanged if .git is not the file that PinGitFile saw.
func (c Checkout) CheckGitFile() error {
	if c.InVolumes() {
		return nil
	}
	pinned, err := safefs.Dir(c.HostGitDir()).ReadFile(pinFile, git.LargestRefFile)
	if err != nil {
		return err
	}
	if inode := gitFileInode(c); inode != "" && inode == string(pinned) {
		return nil
	}
	// A worktree that can't be opened at all is another problem.
	return safefs.In(c.Dir(), func(*safefs.Root) error { return ErrGitFileChanged })
}

// gitFileInode returns "" if .git is not a file that leads to the host's git directory.
func gitFileInode(c Checkout) string {
	folder := safefs.Dir(c.Dir())
	content, err := folder.ReadFile(".git", git.LargestRefFile)
	if err != nil || string(content) != "gitdir: "+c.HostGitDir()+"\n" {
		return ""
	}
	if info, err := folder.Lstat(".git"); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return strconv.FormatUint(stat.Ino, 10)
		}
	}
	return ""
}
