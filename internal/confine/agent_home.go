package confine

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/agents"
	"foundry/internal/confine/store"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
)

// maxHomeFile is the size from which one of foundry's files in a home counts as damaged.
const maxHomeFile = 32 << 20

// givenFiles are those that foundry last put in a home, by their paths in it.
type givenFiles struct {
	Version int                  `json:"version"`
	Files   map[string]givenFile `json:"files"`
}

// givenFile has the content of a document, and else a hash. Both are empty for no file.
type givenFile struct {
	Document string `json:"document,omitempty"`
	Sum      string `json:"sum,omitempty"`
}

// updateHome applies what has changed on the host since the last update, and leaves what the agents have changed.
// A command may be running, and may have put anything in the home.
func updateHome(s *store.Store, rendered agents.Home, report progress.Reporter) error {
	record := s.Record("given.json")
	before, err := readRecord[givenFiles](record)
	if err != nil {
		return err
	}
	after := givenFiles{homeVersion, map[string]givenFile{}}
	for name, file := range rendered.Files {
		if after.Files[name] = (givenFile{Sum: digest(file.Content) + file.Mode.String()}); rendered.Documents[name] {
			after.Files[name] = givenFile{Document: string(file.Content)}
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before.Files)), maps.Keys(after.Files))
	slices.Sort(names)
	var failures []error
	err = safefs.In(s.Home, func(home *safefs.Root) error {
		for _, name := range slices.Compact(names) {
			if err := updateFile(home, name, before.Files[name], after.Files[name], rendered.Files[name]); err != nil {
				failures, after.Files[name] = append(failures, err), before.Files[name]
			}
		}
		return nil
	})
	if len(failures) > 0 {
		// One command must not be able to keep all later ones from starting.
		report.Warn("%d of the agents' files in %s can't be updated: %v", len(failures), s.Home, failures[0])
	}
	if err != nil || maps.Equal(before.Files, after.Files) {
		return err
	}
	return state.WriteJSON(record, after)
}

func updateFile(home *safefs.Root, name string, before, after givenFile, file agents.File) error {
	remove := after == givenFile{}
	if before.Document != "" || after.Document != "" {
		// What can't be read is replaced.
		current, unread := home.ReadFile(name, maxHomeFile)
		merged, err := agents.Merge(name, []byte(before.Document), []byte(after.Document), current)
		if err != nil || unread == nil && bytes.Equal(merged, current) {
			return err
		}
		file, remove = agents.File{Content: merged, Mode: 0o600}, len(merged) == 0
	} else if info, err := home.Lstat(name); err == nil && info.Mode().IsRegular() && before == after {
		return nil
	}
	if remove {
		return removeFile(home, name)
	}
	if err := clearWay(home, name); err != nil {
		return err
	}
	// An agent that is running never reads half a file.
	draft := path.Join(path.Dir(name), ".foundry-draft")
	if err := errors.Join(home.RemoveAll(draft), home.WriteFile(draft, file.Content, file.Mode)); err != nil {
		return err
	}
	return home.Rename(draft, home, name)
}

// removeFile takes the folders that it leaves empty too, since an agent would list one as a broken skill.
func removeFile(home *safefs.Root, name string) error {
	if err := home.RemoveAll(name); err != nil && !errors.Is(err, safefs.ErrUnsafe) {
		return err
	}
	for dir := path.Dir(name); dir != "." && home.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

// clearWay makes the folders above name, in place of whatever else is there, and removes a folder at name itself.
func clearWay(root *safefs.Root, name string) error {
	parts := strings.Split(name, "/")
	for i := range parts {
		at, last := path.Join(parts[:i+1]...), i == len(parts)-1
		info, err := root.Lstat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return root.MkdirAll(path.Dir(name))
		case err != nil:
		case info.IsDir() == last:
			err = root.RemoveAll(at)
		case !last && info.Mode().Perm()&0o700 != 0o700:
			err = root.Chmod(at, 0o700)
		}
		if err != nil {
			return err
		}
	}
	return root.MkdirAll(path.Dir(name))
}
