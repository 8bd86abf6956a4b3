package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// GuestGitFile is the content of the read-only file that is mounted over .git inside.
const GuestGitFile = "gitdir: " + GuestGitDir + "\n"

// ErrGitFileChanged says that the worktree's .git is not the file that the cover was
// mounted on. The sandbox may then write it, and so choose the host's git config.
var ErrGitFileChanged = errors.New("the worktree's .git file was changed or replaced")

func (c Checkout) sealFile() string { return filepath.Join(c.HostGitDir(), "foundry-seal") }

// seal returns what identifies the .git file, or "" if it isn't foundry's.
func (c Checkout) seal(files *safefs.Root) string {
	data, err := files.ReadFile(".git", git.LargestRefFile)
	if err != nil || string(data) != "gitdir: "+c.HostGitDir()+"\n" {
		return ""
	}
	info, err := files.Lstat(".git")
	if err != nil {
		return ""
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return strconv.FormatUint(stat.Ino, 10)
	}
	return ""
}

// PinGitFile makes .git foundry's own file again if need be, and remembers it for
// CheckGitFile. No container may be running on the worktree.
func (c Checkout) PinGitFile() error {
	return safefs.In(c.Dir(), func(files *safefs.Root) error {
		if c.seal(files) == "" {
			// What stands there may be a repository with work in it.
			aside := fmt.Sprintf("git-replaced-%d", time.Now().Unix())
			if err := files.Rename(".git", files, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if err := files.Write(".git", strings.NewReader("gitdir: "+c.HostGitDir()+"\n"), 0o644); err != nil {
				return err
			}
		}
		return c.writeSeal(c.seal(files))
	})
}

// writeSeal never leaves the seal missing, which would mark the worktree as the user's own.
func (c Checkout) writeSeal(seal string) error {
	draft := c.sealFile() + ".new"
	if err := safefs.Dir(c.HostGitDir()).WriteFile(filepath.Base(draft), []byte(seal), 0o644); err != nil {
		return err
	}
	return safefs.RenameFile(draft, c.sealFile())
}

// CheckGitFile returns ErrGitFileChanged if .git is not what Seal saw.
func (c Checkout) CheckGitFile() error {
	admin, name := safefs.ParentOf(c.sealFile())
	sealed, err := admin.ReadFile(name, git.LargestRefFile)
	if err != nil {
		return err
	}
	return safefs.In(c.Dir(), func(files *safefs.Root) error {
		if seal := c.seal(files); seal == "" || seal != string(sealed) {
			return ErrGitFileChanged
		}
		return nil
	})
}
