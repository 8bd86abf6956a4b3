package safefs

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"time"
)

// Reset makes the folder To like the folder From. What is alike already is left untouched, so that mount points and the
// folders that programs stand in keep their inodes.
type Reset struct {
	From, To string
	// Skip names one entry at the top that is left alone, whatever From has.
	Skip string
	// Except, if set, picks further entries that are left alone, in both folders.
	Except func(Entry) bool
	// KeepTimes gives a written file the time that it has in From. Otherwise it is new, and build tools notice it.
	KeepTimes bool
}

// Plan is what a Reset has to do. It can be stored as JSON, and applied again after a crash.
type Plan struct {
	// Changes has each folder before its content.
	Changes []Change `json:"changes"`
	// Time is what written files get, and Draft the name under which each is written first.
	Time  time.Time `json:"time"`
	Draft string    `json:"draft"`
}

// Change is what happens at one path of To.
type Change struct {
	Path   []byte `json:"path"` // not a string, since JSON would alter one that isn't UTF-8
	Action Action `json:"action"`
	// Was is nil if nothing was there.
	Was *Stamp `json:"was,omitempty"`
}

// Action is a kind of Change.
type Action string

// The actions.
const (
	Put    Action = "put"
	Delete Action = "delete"
	// SetMode is for a folder that stays.
	SetMode Action = "set_mode"
)

// Stamp tells whether a file has been changed, without reading it.
type Stamp struct {
	Mode fs.FileMode `json:"mode"`
	Size int64       `json:"size"`
	Time int64       `json:"time"`
}

func stampOf(info fs.FileInfo) Stamp {
	return Stamp{info.Mode(), info.Size(), info.ModTime().UnixNano()}
}

func lacksOwnerRights(mode fs.FileMode) bool { return mode.IsDir() && mode&0o700 != 0o700 }

// Plan compares the two folders, and changes neither.
func (r Reset) Plan(ctx context.Context) (Plan, error) {
	plan := Plan{Time: time.Now(), Draft: ".foundry-" + rand.Text()}
	var names []string
	missing := map[string]fs.FileInfo{}
	err := r.walk(ctx, r.From, func(entry Entry) error {
		names, missing[entry.Path] = append(names, entry.Path), entry.Info
		return nil
	})
	if err != nil {
		return plan, err
	}
	err = In(r.From, func(from *Root) error {
		from.keepParents()
		return r.walk(ctx, r.To, func(entry Entry) error {
			action, err := compare(ctx, from, missing[entry.Path], entry)
			if delete(missing, entry.Path); action != "" {
				plan.Changes = append(plan.Changes, Change{[]byte(entry.Path), action, new(stampOf(entry.Info))})
			}
			return err
		})
	})
	for _, name := range names {
		if missing[name] != nil {
			plan.Changes = append(plan.Changes, Change{Path: []byte(name), Action: Put})
		}
	}
	return plan, err
}

func (r Reset) walk(ctx context.Context, dir string, visit func(Entry) error) error {
	skip := func(entry Entry) bool { return entry.Path == r.Skip }
	return WalkUnlocking(ctx, dir, Except(skip, Except(r.Except, visit)))
}

// Do is Plan and Apply, for a folder that nobody else writes.
func (r Reset) Do(ctx context.Context) error {
	plan, err := r.Plan(ctx)
	if err == nil {
		_, err = r.Apply(ctx, plan)
	}
	return err
}

// compare returns "" if present is like wanted, which may be nil.
func compare(ctx context.Context, from *Root, wanted fs.FileInfo, present Entry) (Action, error) {
	mode := present.Info.Mode()
	switch {
	case wanted == nil:
		return Delete, nil
	case wanted.Mode().Type() != mode.Type():
		return Put, nil
	case mode.IsDir() && (lacksOwnerRights(mode) || mode.Perm() != wanted.Mode().Perm()):
		return SetMode, nil
	case mode.IsDir():
		return "", nil
	}
	same, err := alike(ctx, from, wanted, present)
	if same || err != nil && !errors.Is(err, fs.ErrPermission) {
		return "", err
	}
	return Put, nil
}

func alike(ctx context.Context, from *Root, wanted fs.FileInfo, present Entry) (same bool, err error) {
	if wanted.Mode().Type() == fs.ModeSymlink {
		target, err := from.Readlink(present.Path)
		now, unread := present.Target()
		return err == nil && unread == nil && target == now, errors.Join(err, unread)
	}
	// A group's write bit comes from the umask.
	if wanted.Size() != present.Info.Size() || (wanted.Mode().Perm()^present.Info.Mode().Perm())&^0o020 != 0 {
		return false, nil
	}
	content, err := from.Open(present.Path)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, content.Close()) }()
	old, err := present.Open()
	if err != nil {
		return false, err
	}
	same, err = sameContent(ctx, old, content, wanted.Size())
	return same, errors.Join(err, old.Close())
}

// Keep cancels the deletion of the paths for which keep holds.
func (p *Plan) Keep(keep func(name string) bool) {
	p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool { return c.Action == Delete && keep(string(c.Path)) })
}
