package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"foundry/state"
	"foundry/worktree"
)

// Work sums up what a sandbox has done, by its own git's word. Its JSON is a contract.
type Work struct {
	// Ahead counts HEAD's commits since the base, and Elsewhere the unpushed ones that only other branches have.
	Ahead     int `json:"ahead"`
	Elsewhere int `json:"elsewhere"`
	// Unpushed counts those of either kind that origin lacks.
	Unpushed    int  `json:"unpushed"`
	Uncommitted bool `json:"uncommitted"`
	Stashed     bool `json:"stashed"`
}

// besideHead warns of the work that a look at HEAD and the files misses. w may be nil.
func (w *Work) besideHead(name string) (warnings []string) {
	if w != nil && w.Elsewhere > 0 {
		warnings = append(warnings, fmt.Sprintf("%s has unpushed commits on other branches, which are left out; `foundry exec %[1]s -- git branch -v` lists them", name))
	}
	if w != nil && w.Stashed {
		warnings = append(warnings, name+" has stashed changes, which are left out")
	}
	return warnings
}

const (
	workFile    = "work.json"
	workVersion = 1
)

// workNote is work.json, a cache that spares `list` a look into each sandbox.
type workNote struct {
	Version int `json:"version"`
	// At is when the look began, and Fingerprint what the files were like then.
	At          time.Time `json:"at"`
	Fingerprint string    `json:"fingerprint"`
	// Work is nil if the sandbox's git could not tell.
	Work *Work `json:"work"`
}

const workScript = worktree.GuestGit + `export GIT_OPTIONAL_LOCKS=0 GIT_NO_REPLACE_OBJECTS=1
changes=$(g status --porcelain --untracked-files=normal)
g rev-list --count --ignore-missing HEAD "^$1" --
g rev-list --count --ignore-missing --branches "^$1" --not HEAD --remotes --
g rev-list --count --ignore-missing HEAD "^$1" --not --remotes=origin --
[ -z "$changes" ] && echo false || echo true
g show-ref --quiet --verify refs/stash && echo true || echo false`

// workNote returns an empty note in place of one that is missing or damaged.
func (b *Sandbox) workNote() workNote {
	note, err := state.ReadJSON[workNote](b.Path(workFile), workVersion)
	if err != nil {
		return workNote{}
	}
	return note
}

// outdated reports whether the sandbox has been used, stopped or committed to since the note was made.
func (b *Sandbox) outdated(note workNote) bool {
	// A file's time comes from a clock that lags by a tick.
	const tick = 10 * time.Millisecond
	moment := note.At.Add(-tick)
	for _, path := range []string{b.Path(activityFile), b.Path(stateFile), b.Checkout().AdminDir() + "/index"} {
		if changed := later(moment, path); changed.After(moment) && !changed.After(time.Now()) {
			return true
		}
	}
	return false
}

// Work looks at the sandbox now. It returns nil if the sandbox's git can't tell.
func (b *Sandbox) Work(ctx context.Context) (*Work, error) {
	note, err := b.lookAtWork(ctx, true)
	return note.Work, err
}

// lookAtWork brings the note up to date. Unless forced to, it runs git only if something has changed.
func (b *Sandbox) lookAtWork(ctx context.Context, force bool) (note workNote, err error) {
	err = b.holding(ctx, lookLock, func() (err error) {
		old := b.workNote()
		note = workNote{Version: workVersion, At: time.Now().UTC(), Work: old.Work}
		if note.Fingerprint, err = b.Checkout().Fingerprint(ctx); err != nil {
			return err
		}
		switch used := b.outdated(old); {
		case force, note.Fingerprint != old.Fingerprint, used && old.Work == nil:
			if note.Work, err = b.askWork(ctx); err != nil {
				return err
			}
		case !used:
			return nil
		}
		err = state.WriteJSON(b.Path(workFile), note)
		return onlyIf(!errors.Is(err, fs.ErrNotExist), err) // destroyed meanwhile
	})
	return note, err
}

func (b *Sandbox) askWork(ctx context.Context) (*Work, error) {
	output := &Capture{Limit: 100}
	err := b.briefScript(ctx, nil, output, workScript, b.Base)
	if _, ran := errors.AsType[*ScriptError](err); err != nil && !ran {
		return nil, err
	}
	var work Work
	if read, _ := fmt.Sscan(string(output.Bytes()), &work.Ahead, &work.Elsewhere, &work.Unpushed, &work.Uncommitted, &work.Stashed); read < 5 {
		return nil, nil
	}
	work.Unpushed += work.Elsewhere
	return &work, nil
}

// AddWork fills in the Work of each of infos, which describe boxes. It looks
// only into those whose gateway has yet to, and leaves out what takes too long.
func (m *Manager) AddWork(ctx context.Context, boxes []*Sandbox, infos []Info) {
	const patience = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	InParallel(len(boxes), func(i int) {
		box, status := boxes[i], infos[i].Status
		if status == Broken || status == Unknown {
			return
		}
		note := box.workNote()
		if box.outdated(note) {
			var err error
			if note, err = box.lookAtWork(ctx, false); err != nil {
				return // the listing shows that it is unknown, and `status` says why
			}
		}
		infos[i].Work = note.Work
	})
}

// watchWork keeps the note fresh, and takes the automatic checkpoints, for as
// long as the gateway runs. It looks less often the longer nothing changes and
// the more a look costs.
func (b *Sandbox) watchWork(ctx context.Context) error {
	const (
		tick         = 2 * time.Second
		longestPause = 16 * time.Second
		// The pause after a look is at least this many times as long as the look.
		thriftBusy, thriftIdle = 30, 500
	)
	settings, err := b.manager.UserConfig()
	if err != nil {
		return err
	}
	saver := autosaver{settings: settings.Checkpoints, last: time.Now()}
	var note workNote
	var next time.Time
	for pause := tick; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tick):
		}
		began := time.Now()
		if began.Before(next) && !b.LastUsed().After(note.At) {
			continue
		}
		box, err := b.manager.read(b.Name)
		if err != nil || box.Damage != nil || box.Phase != Ready {
			continue
		}
		before := note.Fingerprint
		note, err = box.lookAtWork(ctx, false)
		if note.Fingerprint == before || err != nil {
			pause = min(2*pause, longestPause)
			next = began.Add(max(pause, min(thriftIdle*time.Since(began), 5*time.Minute)))
		} else {
			pause, next = tick, began.Add(min(thriftBusy*time.Since(began), time.Minute))
		}
		if err == nil {
			err = saver.consider(ctx, box, note)
		}
		if err != nil && ctx.Err() == nil {
			b.logInGateway(fmt.Errorf("watch the work: %w", err))
		}
	}
}
