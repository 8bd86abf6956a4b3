package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/audit"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	// quarantineTime begins the name of one run's folder.
	quarantineTime = "20060102-150405-"
	// movedTo begins the detail of a move in the audit log.
	movedTo = "moved to "
)

// Quarantined is a file or folder in quarantine. Its JSON is a contract.
type Quarantined struct {
	// ID is shared by all that one run has moved.
	ID string `json:"id"`
	// Path is where it was, and Stored where it is.
	Path    string    `json:"path"`
	Stored  string    `json:"stored"`
	MovedAt time.Time `json:"moved_at"`
}

// QuarantineDir holds a folder for each run that has moved something. Its path has no symlinks.
func QuarantineDir(home state.Home) string {
	return state.Follow(filepath.Join(RecordDir(home), "quarantine")).End
}

// quarantineID is the name of the run's folder, or of a file that could only be renamed where it was.
func quarantineID(home state.Home, stored string) string {
	if below, ok := strings.CutPrefix(stored, QuarantineDir(home)+"/"); ok {
		id, _, _ := strings.Cut(below, "/")
		return id
	}
	return filepath.Base(stored)
}

// ListQuarantine lists what is in quarantine, the oldest first. Each run's folder mirrors the host's paths,
// so the files themselves are the record.
func ListQuarantine(home state.Home) ([]Quarantined, error) {
	runs, err := os.ReadDir(QuarantineDir(home))
	if safefs.IgnoreMissing(err) != nil {
		return nil, err
	}
	items, err := renamedInPlace(home)
	for _, entry := range runs {
		id := entry.Name()
		moved, unparsed := time.Parse(quarantineTime, id[:min(len(id), len(quarantineTime))])
		if unparsed == nil && entry.IsDir() {
			top := Quarantined{ID: id, Path: "/", Stored: filepath.Join(QuarantineDir(home), id), MovedAt: moved}
			inside, unread := itemsBelow(top)
			items, err = append(items, inside...), errors.Join(err, unread)
		}
	}
	slices.SortStableFunc(items, func(a, b Quarantined) int {
		return cmp.Or(a.MovedAt.Compare(b.MovedAt), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Path, b.Path))
	})
	return items, err
}

// ownName takes off the ending that a file gets if its name is taken in the run's folder.
func ownName(stored string) string {
	ending := filepath.Ext(stored)
	name := strings.TrimSuffix(stored, ending)
	if strings.HasPrefix(ending, ".quarantined-") && strings.Trim(name, ".") != "" {
		return name
	}
	return stored
}

// itemsBelow enters the folders on the way to what was moved, which have the mode 0700.
// It also enters one whose place is taken by another folder, so that its files can join that.
func itemsBelow(folder Quarantined) (items []Quarantined, err error) {
	entries, err := os.ReadDir(folder.Stored)
	for _, entry := range entries {
		item := folder
		item.Stored = filepath.Join(folder.Stored, entry.Name())
		item.Path = filepath.Join(folder.Path, ownName(entry.Name()))
		info, infoErr := entry.Info()
		there, thereErr := os.Lstat(item.Path)
		if infoErr == nil && info.IsDir() && (info.Mode().Perm() == 0o700 || thereErr == nil && there.IsDir()) {
			// A folder that can't be listed, or an empty one that is missing from its place, is one item.
			inside, unread := itemsBelow(item)
			if unread == nil && (len(inside) > 0 || !errors.Is(thereErr, fs.ErrNotExist)) {
				items = append(items, inside...)
				continue
			}
		}
		items = append(items, item)
	}
	return items, err
}

// renamedInPlace lists the files that could not be moved, of which only the audit log tells.
func renamedInPlace(home state.Home) (items []Quarantined, err error) {
	err = audit.Read(RecordDir(home), func(event audit.Event) error {
		stored, moved := strings.CutPrefix(event.Detail, movedTo)
		if event.Kind == audit.Exec && event.Reason == ReasonQuarantined && moved &&
			filepath.Dir(stored) == filepath.Dir(event.Path) && safefs.Exists(stored) {
			items = append(items, Quarantined{quarantineID(home, stored), event.Path, stored, event.Time})
		}
		return nil
	})
	return items, err
}
