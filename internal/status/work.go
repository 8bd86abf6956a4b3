package status

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/state"
	"foundry/worktree"
)

// WorkNote is work.json, a cache that spares `list` a look into each sandbox.
type WorkNote struct {
	Version int `json:"version"`
	// At is when the look began, and Fingerprint what the files were like then.
	At          time.Time `json:"at"`
	Fingerprint string    `json:"fingerprint"`
	// Work is nil if the sandbox's git could not tell.
	Work *record.Work `json:"work"`
}

const workScript = worktree.GuestGit + `export GIT_OPTIONAL_LOCKS=0 GIT_NO_REPLACE_OBJECTS=1
changes=$(g status --porcelain --untracked-files=normal)
g rev-list --count --ignore-missing HEAD "^$1" --
g rev-list --count --ignore-missing --branches "^$1" --not HEAD --remotes --
g rev-list --count --ignore-missing HEAD "^$1" --not --remotes=origin --
[ -z "$changes" ] && echo false || echo true
g show-ref --quiet --verify refs/stash && echo true || echo false`

// readWorkNote returns an empty note in place of one that is missing or damaged.
func readWorkNote(box *record.Sandbox) WorkNote {
	note, err := state.ReadJSON[WorkNote](box.Path(record.WorkFile), record.WorkVersion)
	if err != nil {
		return WorkNote{}
	}
	return note
}

// outdated reports whether the sandbox has been used, stopped or committed to since the note was made.
func outdated(box *record.Sandbox, note WorkNote) bool {
	// A file's time comes from a clock that lags by a tick.
	const tick = 10 * time.Millisecond
	moment := note.At.Add(-tick)
	for _, path := range []string{box.Path(record.ActivityFile), box.Path(record.StateFile), box.Checkout().HostGitDir() + "/index"} {
		if changed := record.ModifiedAfter(moment, path); changed.After(moment) && !changed.After(time.Now()) {
			return true
		}
	}
	return false
}

// ReadWork looks at the sandbox now. It returns nil if the sandbox's git can't tell.
func ReadWork(ctx context.Context, box *record.Sandbox) (*record.Work, error) {
	note, err := LookAtWork(ctx, box, true)
	return note.Work, err
}

// LookAtWork brings the note up to date. Unless forced to, it runs git only if something has changed.
func LookAtWork(ctx context.Context, box *record.Sandbox, force bool) (note WorkNote, err error) {
	err = box.WithLock(ctx, record.InspectLock, func() (err error) {
		old := readWorkNote(box)
		note = WorkNote{Version: record.WorkVersion, At: time.Now().UTC(), Work: old.Work}
		head, err := box.Files().Head(ctx)
		if note.Fingerprint = head.Fingerprint; err != nil {
			return err
		}
		switch used := outdated(box, old); {
		case force, note.Fingerprint != old.Fingerprint, used && old.Work == nil:
			if note.Work, err = askWork(ctx, box); err != nil {
				return err
			}
		case !used:
			return nil
		}
		err = state.WriteJSON(box.Path(record.WorkFile), note)
		return fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err) // destroyed meanwhile
	})
	return note, err
}

func askWork(ctx context.Context, box *record.Sandbox) (*record.Work, error) {
	output := &capture.Head{Limit: 100}
	err := sandbox.BriefScript(ctx, box, nil, output, workScript, box.Base)
	if _, ran := errors.AsType[*sandbox.ScriptError](err); err != nil && !ran {
		return nil, err
	}
	var work record.Work
	if read, _ := fmt.Sscan(string(output.Bytes()), &work.Ahead, &work.Elsewhere, &work.Unpushed, &work.Uncommitted, &work.Stashed); read < 5 {
		return nil, nil
	}
	work.Unpushed += work.Elsewhere
	return &work, nil
}

// AddWork fills in the Work of each of infos, which describe boxes. It looks
// only into those whose gateway has yet to, and leaves out what takes too long.
func AddWork(ctx context.Context, host *record.Host, boxes []*record.Sandbox, infos []record.Info) {
	const patience = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sandbox.InParallel(len(boxes), func(i int) {
		box, status := boxes[i], infos[i].Status
		if status == record.Broken || status == record.Unknown {
			return
		}
		note := readWorkNote(box)
		if outdated(box, note) {
			var err error
			if note, err = LookAtWork(ctx, box, false); err != nil {
				return // the listing shows that it is unknown, and `status` says why
			}
		}
		infos[i].Work = note.Work
	})
}
