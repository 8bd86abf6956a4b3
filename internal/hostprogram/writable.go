package hostprogram

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/state"
)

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
	lost := slices.DeleteFunc(trusted, func(dir string) bool { return !couldBeWritten(dir, changed.Folders) })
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
	for _, folder := range folders {
		actual, err := state.RealPath(folder)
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
