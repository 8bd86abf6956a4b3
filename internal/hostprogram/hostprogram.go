// Package hostprogram starts the programs that foundry itself needs on the host,
// such as git. It finds none in a folder that a sandbox or a confined command
// could have written, whatever the user's PATH says.
package hostprogram

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/state"
)

// Path splits the user's PATH into the folders that foundry takes programs from,
// and the rest. It looks afresh each time, since a gateway lives for days.
func Path() (trusted, dropped []string, err error) {
	home, err := state.FindHome(os.Getenv)
	if err != nil {
		return nil, nil, err
	}
	return PathIn(home, os.Getenv("PATH"))
}

// PathIn is Path for a given home and PATH.
func PathIn(home state.Home, path string) (trusted, dropped []string, err error) {
	recorded, err := readRecord(home)
	if err != nil {
		return nil, nil, err
	}
	writable, resolver := slices.Concat(recorded.Folders, []string{string(home)}), state.Resolver{}
	for _, dir := range filepath.SplitList(path) {
		if couldBeWritten(resolver, dir, writable) {
			dropped = append(dropped, dir)
		} else {
			trusted = append(trusted, dir)
		}
	}
	return trusted, dropped, nil
}

// couldBeWritten looks at every parent too: who can write one can point the path anywhere.
func couldBeWritten(resolver state.Resolver, path string, writable []string) bool {
	if !filepath.IsAbs(path) {
		return true
	}
	// Rules that open these leave nothing to protect, and foundry has to find git somewhere.
	if dir := filepath.Clean(path); slices.Contains([]string{"/usr/bin", "/bin"}, dir) {
		return false
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		actual, err := resolver.RealPath(path)
		if err != nil || slices.ContainsFunc(writable, func(dir string) bool { return state.Within(actual, dir) }) {
			return true
		}
	}
	return false
}

// LookPath is exec.LookPath over the trusted folders. A name with a slash is the user's own choice.
func LookPath(name string) (string, error) {
	trusted, dropped, err := Path()
	if err != nil {
		return "", err
	}
	return find(trusted, dropped, name)
}

func find(trusted, dropped []string, name string) (string, error) {
	found, err := lookIn(trusted, name)
	if err != nil {
		if skipped, missing := lookIn(dropped, name); missing == nil {
			return "", fmt.Errorf("%w, except as %s, which a sandbox could have written (see %s in the foundry home)",
				err, skipped, recordFile)
		}
	}
	return found, err
}

func lookIn(dirs []string, name string) (string, error) {
	if strings.Contains(name, "/") {
		return exec.LookPath(name)
	}
	for _, dir := range dirs {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return found, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// Command is exec.CommandContext over the trusted folders. The program gets env
// with those as its PATH, for the sake of what it starts in turn.
func Command(ctx context.Context, env []string, name string, args ...string) *exec.Cmd {
	trusted, dropped, err := Path()
	program := name
	if err == nil {
		program, err = find(trusted, dropped, name)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Args[0], cmd.Err = name, err
	// An empty PATH would stand for the current folder.
	if len(trusted) == 0 {
		trusted = []string{os.DevNull}
	}
	cmd.Env = append(slices.Clone(env), "PATH="+strings.Join(trusted, string(filepath.ListSeparator)))
	return cmd
}

// recordFile, in the foundry home, lists the host's folders that a sandbox or a
// confined command has been allowed to write. What was written there outlives
// the writer, so a folder stays listed for as long as it exists.
const recordFile = "writable.json"

const recordVersion = 1

type record struct {
	Version int      `json:"version"`
	Folders []string `json:"folders"`
}

func readRecord(home state.Home) (record, error) {
	found, err := state.ReadJSONOr(home.Path(recordFile), recordVersion, record{Version: recordVersion})
	if fault.CodeOf(err) == state.CodeDamaged {
		return found, fault.New(state.CodeDamaged, "%w", err).
			Hint("repair it, or delete it if no folder on your PATH was open to a sandbox or to `foundry run`")
	}
	return found, err
}

// MarkWritable records folders before a sandbox or a confined command gets to write
// them. It says so if that takes entries from the PATH.
func MarkWritable(ctx context.Context, home state.Home, report progress.Reporter, folders ...string) error {
	if _, added, err := withFolders(home, folders); err != nil || !added {
		return err
	}
	return state.WithLock(ctx, home.Lock("config", "writable"), nil, func() error { return add(home, report, folders) })
}

func add(home state.Home, report progress.Reporter, folders []string) error {
	changed, _, err := withFolders(home, folders)
	if err != nil {
		return err
	}
	trusted, _, err := PathIn(home, os.Getenv("PATH"))
	if err != nil {
		return err
	}
	lost := slices.DeleteFunc(trusted, func(dir string) bool { return !couldBeWritten(nil, dir, changed.Folders) })
	if len(lost) > 0 {
		report.Note("from now on foundry takes no program of its own from %s, which a sandbox can write; "+
			"%s lists such folders", strings.Join(lost, ", "), home.Path(recordFile))
	}
	return state.WriteJSON(home.Path(recordFile), changed)
}

func withFolders(home state.Home, folders []string) (changed record, added bool, err error) {
	if changed, err = readRecord(home); err != nil {
		return changed, false, err
	}
	var fresh []string
	resolver := state.Resolver{}
	for _, folder := range folders {
		actual, err := resolver.RealPath(folder)
		if err != nil {
			return changed, false, err
		}
		covers := func(dir string) bool { return state.Within(actual, dir) }
		if !covers(string(home)) && !slices.ContainsFunc(changed.Folders, covers) {
			fresh = append(fresh, actual)
		}
	}
	if len(fresh) > 0 {
		changed.Folders = append(slices.DeleteFunc(changed.Folders, func(dir string) bool {
			_, err := os.Lstat(dir)
			return errors.Is(err, fs.ErrNotExist)
		}), fresh...)
	}
	return changed, len(fresh) > 0, nil
}
