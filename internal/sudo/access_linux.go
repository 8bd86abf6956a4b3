//go:build amd64 || arm64

package sudo

import (
	"errors"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// The handlers here make way for a call that the kernel would allow root. If they fail, so does the call, with its
// usual error.

// onChange is for a call that only a file's owner may make.
func onChange(f fileArgs) handler {
	return handler{begin: func(c *call) func() {
		_ = c.takeOver(c.file(f))
		return nil
	}}
}

// onOpen is for a call that opens a file for writing, which root may do whatever the file's mode is.
func onOpen(f fileArgs, flags int) handler {
	return handler{openFlags: flags, begin: func(c *call) func() {
		const readAndWrite = 0o600
		var stat unix.Stat_t
		file := c.file(f)
		if c.takeOver(file) != nil || unix.Lstat(file, &stat) != nil || stat.Mode&readAndWrite == readAndWrite ||
			c.caller().effective != 0 || unix.Chmod(file, stat.Mode|readAndWrite) != nil {
			return nil
		}
		return func() {
			if err := unix.Chmod(file, stat.Mode); err != nil {
				warn(c.tid, file+" stays writable", err)
			}
		}
	}}
}

// takeOver replaces a file of the image's with a copy that is the sandbox's. Only the image's folders were given to
// the sandbox's user, since giving away all files would store the image twice.
func (t *tracer) takeOver(file string) (err error) {
	var stat, dir, root unix.Stat_t
	if unix.Lstat(file, &stat) != nil || stat.Uid == t.self.UID || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil
	}
	if err := errors.Join(unix.Stat(path.Dir(file), &dir), unix.Stat("/", &root)); err != nil || dir.Dev != root.Dev {
		return err
	}
	original, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, original.Close()) }()
	draft, err := os.CreateTemp(path.Dir(file), ".foundry-")
	if err != nil {
		return err
	}
	_, err = io.Copy(draft, original)
	err = errors.Join(err, draft.Chmod(os.FileMode(stat.Mode).Perm()), draft.Close(),
		unix.UtimesNano(draft.Name(), []unix.Timespec{stat.Atim, stat.Mtim}))
	if err == nil {
		err = os.Rename(draft.Name(), file)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
