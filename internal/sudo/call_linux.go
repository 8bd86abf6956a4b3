//go:build amd64 || arm64

package sudo

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// call is a system call of a thread that is stopped. The kernel carries it out as it is, with the sandbox's own
// rights. If the thread's memory can't be read, or its file can't be found, the kernel's answer stands.
type call struct {
	*tracer
	tid  int
	args [6]uint64
	end  func()
	// result is negative for an errno.
	result int64
}

func failure(errno unix.Errno) int64 { return -int64(errno) }

// id returns an argument that is a user or a group.
func (c *call) id(arg int) uint32 { return uint32(c.args[arg]) }

// readIDs and writeIDs go by an address in the thread's memory.
func (c *call) readIDs(address uint64) (Owner, bool) {
	data := make([]byte, 8)
	_, err := unix.PtracePeekData(c.tid, uintptr(address), data)
	return Owner{binary.NativeEndian.Uint32(data), binary.NativeEndian.Uint32(data[4:])}, err == nil
}

func (c *call) writeIDs(address uint64, ids ...uint32) {
	var data []byte
	for _, id := range ids {
		data = binary.NativeEndian.AppendUint32(data, id)
	}
	_, _ = unix.PtracePokeData(c.tid, uintptr(address), data)
}

// text reads a word at a time, since a longer read could reach past the end of the memory.
func (c *call) text(address uint64) (string, bool) {
	const word = 8
	var text []byte
	for address != 0 && len(text) < unix.PathMax {
		part := make([]byte, word-address%word)
		if _, err := unix.PtracePeekData(c.tid, uintptr(address), part); err != nil {
			return "", false
		}
		last, _, ends := bytes.Cut(part, []byte{0})
		if text, address = append(text, last...), address+uint64(len(part)); ends {
			break
		}
	}
	return string(text), true
}

// fileArgs says which arguments of a call name a file. none stands for one that the call lacks.
type fileArgs struct {
	dir, name, flags int
	// link says that a symlink at the end of the name is not followed. AT_SYMLINK_NOFOLLOW in the flags says so too.
	link bool
}

const none = -1

func byName(name int) fileArgs { return fileArgs{dir: none, name: name, flags: none} }
func inDir(dir int) fileArgs   { return fileArgs{dir: dir, name: dir + 1, flags: none} }
func byDescriptor() fileArgs   { return fileArgs{dir: 0, name: none, flags: none} }

func (f fileArgs) withFlags(arg int) fileArgs {
	f.flags = arg
	return f
}

func (f fileArgs) itself() fileArgs {
	f.link = true
	return f
}

// file returns the real path of the file that the call names, or "". One that isn't followed need not exist.
func (c *call) file(f fileArgs) string {
	name, process := "", fmt.Sprint("/proc/", c.tid)
	if f.name != none {
		var ok bool
		if name, ok = c.text(c.args[f.name]); !ok {
			return ""
		}
	}
	dir := process + "/cwd"
	if f.dir != none && int32(c.args[f.dir]) != unix.AT_FDCWD {
		dir = fmt.Sprint(process, "/fd/", int32(c.args[f.dir]))
	}
	for own, theirs := range map[string]string{"/proc/self/": process + "/", "/dev/fd/": process + "/fd/"} {
		if rest, ok := strings.CutPrefix(name, own); ok {
			name = theirs + rest
		}
	}
	switch {
	case name == "":
		return realPath(dir)
	case !path.IsAbs(name):
		name = dir + "/" + name
	}
	if !f.link && (f.flags == none || c.args[f.flags]&unix.AT_SYMLINK_NOFOLLOW == 0) {
		return realPath(name)
	}
	parent, base := path.Split(strings.TrimRight(name, "/"))
	if parent = realPath(parent); parent == "" {
		return ""
	}
	return path.Join(parent, base)
}

// realPath is "" for what has no path, such as a pipe.
func realPath(name string) string {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing was written.
	if found, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); path.IsAbs(found) {
		return found
	}
	return ""
}
