package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// setUpMark says that the files were copied once, and are the sandbox's own from then on.
const setUpMark = "var/lib/foundry/set-up"

// anchorFolders are where Debian and Alpine, and Fedora, look for further certificates.
var anchorFolders = []string{"usr/local/share/ca-certificates", "etc/pki/ca-trust/source/anchors"}

// setUpRoot applies the RootSetup in file, if there is one. It waits for no file, since the agent may have put a pipe
// in the place of any.
func setUpRoot(root, file string) error {
	text, err := readStart(file, maxData)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// /var/lock leads here, and /run is empty at each start. This fails if a mount of the user's has taken its place.
	_ = os.Mkdir(filepath.Join(root, "run/lock"), 0o755)
	if _, unmarked := os.Lstat(filepath.Join(root, setUpMark)); unmarked == nil {
		return nil
	}
	var setup RootSetup
	if err := errors.Join(err, json.Unmarshal([]byte(text), &setup)); err != nil {
		return err
	}
	files := map[string]string{}
	for target, source := range setup.Copies {
		if files[target], err = readStart(source, maxMessage); err != nil {
			return err
		}
	}
	const shadow = "etc/shadow"
	if text, err := readStart(filepath.Join(root, shadow), maxMessage); err == nil {
		if !strings.Contains("\n"+text, "\n"+setup.User+":") {
			files[shadow] = setup.User + ":*:::::::\n" + text
		}
	}
	for target, text := range files {
		err = errors.Join(err, replaceInRoot(root, target, func(draft string) error {
			return os.WriteFile(draft, []byte(text), 0o644)
		}))
	}
	for _, folder := range anchorFolders {
		if _, missing := os.Lstat(filepath.Join(root, filepath.Dir(folder))); missing == nil {
			link := func(draft string) error { return os.Symlink(setup.Certificates, draft) }
			err = errors.Join(err, replaceInRoot(root, folder+"/foundry.crt", link))
		}
	}
	if err != nil {
		return err
	}
	return replaceInRoot(root, setUpMark, func(draft string) error { return os.WriteFile(draft, nil, 0o644) })
}

// replaceInRoot leaves a file alone if a mount of the user's holds it, or takes its place.
func replaceInRoot(root, name string, create func(draft string) error) error {
	file := filepath.Join(root, name)
	if !onSameDisk(root, filepath.Dir(file)) {
		return nil
	}
	draft := file + ".foundry"
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.RemoveAll(draft)); err != nil {
		return err
	}
	err := create(draft)
	if err == nil {
		err = os.Rename(draft, file)
	}
	if errors.Is(err, unix.EBUSY) {
		return os.Remove(draft)
	}
	return err
}

// onSameDisk reports whether a folder is on root's file system, or would be once it is made.
func onSameDisk(root, dir string) bool {
	var top, stat unix.Stat_t
	for unix.Stat(dir, &stat) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return unix.Stat(root, &top) == nil && top.Dev == stat.Dev
}

// checkClosed fails for a folder that a user with no capabilities can write, or can make writable.
func checkClosed(uid int, dirs ...string) error {
	for _, dir := range dirs {
		var stat unix.Stat_t
		if err := unix.Stat(dir, &stat); err != nil {
			return fmt.Errorf("look at %s: %w", dir, err)
		}
		// A cluster gives each volume to the pod's group.
		mountedReadOnly := errors.Is(unix.Access(dir, unix.W_OK), unix.EROFS)
		if !mountedReadOnly && (int(stat.Uid) == uid || stat.Mode&0o022 != 0) {
			return fmt.Errorf("%s is open to the sandbox's user", dir)
		}
	}
	return nil
}

// checkGroups fails for any group but the user's own. Some versions of runc also look its number up among the
// names in /etc/group, so whoever writes that file could choose another.
func checkGroups(own int, groups []int) error {
	for _, group := range groups {
		if group != own {
			return fmt.Errorf("/etc/group has put the sandbox's user in the group %d", group)
		}
	}
	return nil
}

// flawOfRoot is "" for a root that is closed and has given the user no group, unless its set-up has failed.
func flawOfRoot(unready error) string {
	groups, err := os.Getgroups()
	err = errors.Join(unready, err, checkGroups(os.Getgid(), groups), checkClosed(os.Getuid(), "/", ownFolder))
	if err != nil {
		return err.Error()
	}
	return ""
}
