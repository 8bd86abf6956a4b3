package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"foundry/internal/confine/files"
	"foundry/state"
)

// Bubblewrap reads the whole mount table after each mount that it makes, so that
// 2,000 take it many seconds. It keeps the mounts that it finds, though. So for a
// large layout foundry makes most of them first, in a namespace that bubblewrap inherits.

// fewMounts is how many cost bubblewrap about as much as one more start of foundry does.
const fewMounts = 100

// The steps that Premount takes, each spelled STEP:PATH. They are what Bubblewrap's options do.
const (
	stepSave     = "save"
	stepPin      = "pin"
	stepCover    = "cover"
	stepReadOnly = "read-only"
	stepHide     = "hide"
)

// SplitLayout returns the steps for Premount, and what they leave to Bubblewrap.
// There are none for a small layout.
func SplitLayout(layout files.Layout) (steps []string, rest files.Layout) {
	// Nothing can be mounted over the root.
	if len(layout.Regions)+len(layout.Pinned) <= fewMounts || layout.Access("/") == files.Write {
		return nil, layout
	}
	var covers, pins, guards []string
	for _, path := range layout.Pinned {
		pins = append(pins, stepPin+":"+path)
	}
	for _, region := range layout.Regions {
		switch path := region.Path; {
		case isOwn(path):
		case region.Access == files.Read && layout.Access(filepath.Dir(path)) == files.Write:
			guards = append(guards, stepReadOnly+":"+path)
		case region.Access == files.Hidden && !region.Dir:
			guards = append(guards, stepHide+":"+path)
		default:
			rest.Regions = append(rest.Regions, region)
			inside := func(pin string) bool { return state.Within(pin, path) }
			if region.Access == files.Write && slices.ContainsFunc(layout.Pinned, inside) {
				steps, covers = append(steps, stepSave+":"+path), append(covers, stepCover+":"+path)
			}
		}
	}
	return slices.Concat(steps, pins, covers, guards), rest
}

// PremountAttributes give the process that calls Premount its namespaces, and the right to mount there.
func PremountAttributes() syscall.SysProcAttr {
	return syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
}

// Premount takes the steps that stand before "--", and then becomes the program that stands after it.
func Premount(args []string) error {
	end := slices.Index(args, "--")
	mapped, err := os.ReadFile("/proc/self/uid_map")
	if ids := strings.Fields(string(mapped)); end < 0 || end == len(args)-1 || len(ids) != 3 || ids[2] != "1" {
		return errors.Join(errors.New("foundry starts this program in a namespace; it is not for use by hand"), err)
	}
	saved := map[string]int{}
	for _, step := range args[:end] {
		switch kind, path, _ := strings.Cut(step, ":"); kind {
		case stepSave:
			saved[path], err = copyTree(path)
		case stepCover:
			err = attach(saved[path], path, 0)
		case stepPin:
			err = bind(path, path, 0)
		case stepReadOnly:
			err = bind(path, path, unix.MOUNT_ATTR_RDONLY)
		case stepHide:
			err = bind(os.DevNull, path, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
		default:
			err = errors.ErrUnsupported
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	// Capabilities are a thread's, and bubblewrap refuses to start with any.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return syscall.Exec(args[end+1], args[end+1:], os.Environ())
}

func copyTree(path string) (tree int, err error) {
	return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
}

func bind(from, to string, attributes uint64) error {
	tree, err := copyTree(from)
	if err != nil {
		return err
	}
	return attach(tree, to, attributes)
}

// attach closes tree.
func attach(tree int, to string, attributes uint64) error {
	err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
	if err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, to, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	return errors.Join(err, unix.Close(tree))
}
