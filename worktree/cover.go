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

	"foundry/internal/safefs"
)

// Cover is the content of the read-only file that is mounted over .git inside.
const Cover = "gitdir: " + GuestGitDir + "\n"

// ErrUncovered says that the worktree's .git is not the file that the cover was
// mounted on. The sandbox may then write it, and so choose the host's git config.
var ErrUncovered = errors.New("the worktree's .git file was changed or replaced")

func (c Checkout) sealFile() string { return filepath.Join(c.AdminDir(), "foundry-seal") }

// seal returns what identifies the .git file, or "" if it isn't foundry's.
func (c Checkout) seal(files *safefs.Root) string {
	data, err := files.ReadFile(".git", largestRefFile)
	if err != nil || string(data) != "gitdir: "+c.AdminDir()+"\n" {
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

// Seal makes .git foundry's own file again if need be, and remembers it for
// CheckSeal. No container may be running on the worktree.
func (c Checkout) Seal() error {
	return safefs.In(c.Dir(), func(files *safefs.Root) error {
		if c.seal(files) == "" {
			// What stands there may be a repository with work in it.
			aside := fmt.Sprintf("git-replaced-%d", time.Now().Unix())
			if err := files.Rename(".git", files, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if err := files.Write(".git", strings.NewReader("gitdir: "+c.AdminDir()+"\n"), 0o644); err != nil {
				return err
			}
		}
		return c.writeSeal(c.seal(files))
	})
}

// writeSeal never leaves the seal missing, which would mark the worktree as the user's own.
func (c Checkout) writeSeal(seal string) error {
	draft := c.sealFile() + ".new"
	if err := safefs.Dir(c.AdminDir()).WriteFile(filepath.Base(draft), []byte(seal), 0o644); err != nil {
		return err
	}
	return renameFile(draft, c.sealFile())
}

// CheckSeal returns ErrUncovered if .git is not what Seal saw.
func (c Checkout) CheckSeal() error {
	admin, name := parentOf(c.sealFile())
	sealed, err := admin.ReadFile(name, largestRefFile)
	if err != nil {
		return err
	}
	return safefs.In(c.Dir(), func(files *safefs.Root) error {
		if seal := c.seal(files); seal == "" || seal != string(sealed) {
			return ErrUncovered
		}
		return nil
	})
}
