package status

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"foundry/internal/fault"
	"foundry/internal/git"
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
	// Work is what the sandbox's git has reported, with Ahead counted from the base. It is nil if that could not tell.
	Work *record.Work `json:"work"`
}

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
	moved := box.Checkout().HostGitDir() + "/index"
	if box.InVolumes() {
		moved = box.Checkout().SandboxGitDir() + "/packed-refs"
	}
	for _, path := range []string{box.Path(record.ActivityFile), box.Path(record.StateFile), moved} {
		if changed := record.ModifiedAfter(moment, path); changed.After(moment) && !changed.After(time.Now()) {
			return true
		}
	}
	return false
}

// ReadWork looks at the sandbox now. It returns nil if the sandbox's git can't tell.
func ReadWork(ctx context.Context, box *record.Sandbox) (*record.Work, error) {
	note, err := LookAtWork(ctx, box, true)
	if err != nil {
		return note.Work, err
	}
	return withPositionNow(ctx, box, note.Work)
}

// AskWork is ReadWork for a sandbox that has just been synced. It leaves the note, which takes a look at every file.
func AskWork(ctx context.Context, box *record.Sandbox) (work *record.Work, err error) {
	err = box.WithLock(ctx, record.InspectLock, func() (err error) {
		work, err = askWork(ctx, box)
		return err
	})
	if err != nil {
		return nil, err
	}
	return withPositionNow(ctx, box, work)
}

func withPositionNow(ctx context.Context, box *record.Sandbox, reported *record.Work) (*record.Work, error) {
	synced, err := box.Checkout().SyncStatus()
	if err != nil {
		return nil, err
	}
	return withPosition(ctx, box, reported, synced, new(sandbox.Branches))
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

// NoteWorkBeforeStop is for a sandbox on a cluster, into which List won't look once it has stopped.
func NoteWorkBeforeStop(ctx context.Context, box *record.Sandbox) {
	if !box.Docker.OnCluster() || box.Damage != nil || sandbox.GatewayReady(ctx, box) != nil {
		return
	}
	ctx, cancel := record.AnswerWithin(ctx, box, 5*time.Second)
	defer cancel()
	if _, err := LookAtWork(ctx, box, false); err != nil {
		box.Host.Report.Warn("`list` may show older work for %s: %v", box.Name, err)
	}
}

// askWork returns nil if the sandbox's git fails.
func askWork(ctx context.Context, box *record.Sandbox) (work *record.Work, err error) {
	inside := sandbox.OpenGit(box)
	if work, err = sumUpWork(ctx, worktree.SandboxGit(inside), box.Base); git.Failed(err) {
		err = nil
	}
	return work, errors.Join(err, inside.Close())
}

func sumUpWork(ctx context.Context, inside git.Repo, base string) (*record.Work, error) {
	ctx, cancel := git.WithGuestTimeout(ctx)
	defer cancel()
	var work record.Work
	var err error
	if work.Uncommitted, err = inside.Prints(ctx, "status", "--porcelain", "--untracked-files=normal"); err != nil {
		return nil, err
	}
	for count, revisions := range map[*int][]string{
		&work.Ahead:     {"HEAD", "--"},
		&work.Elsewhere: {"--branches", "--not", "HEAD", "--remotes", "--"},
		&work.Unpushed:  {"HEAD", "--not", "--remotes=origin", "--"},
	} {
		args := append([]string{"--count", "--ignore-missing", "^" + base}, revisions...)
		if *count, err = inside.Count(ctx, args...); err != nil {
			return nil, err
		}
	}
	work.Unpushed += work.Elsewhere
	if work.Stashed, err = inside.Prints(ctx, "for-each-ref", "refs/stash"); err != nil {
		return nil, err
	}
	return &work, nil
}

// withPosition adds what the host knows to what the sandbox's git has reported, which may be nil.
func withPosition(
	ctx context.Context, box *record.Sandbox, reported *record.Work, synced worktree.SyncStatus,
	branches *sandbox.Branches,
) (*record.Work, error) {
	if reported == nil {
		return nil, nil
	}
	tip, lacking, err := box.Checkout().LastTip(synced)
	if err != nil {
		return nil, err
	}
	position, err := branches.Position(ctx, box, tip)
	if err != nil {
		return nil, err
	}
	work, settled := *reported, synced.State == worktree.InSync
	// The sandbox's count serves only until the host has its commits, and can't lower the host's.
	if work.Ahead = position.Ahead; lacking {
		work.Ahead = max(position.Ahead, reported.Ahead)
	}
	// The user's own unpushed commits are in HEAD too after an update.
	work.Unpushed = min(work.Unpushed, work.Ahead+work.Elsewhere)
	work.Target, work.MergeBase, work.Behind = position.Target, position.MergeBase(), position.Behind
	work.Merged, work.Rebasing = position.Merged && settled, !settled && box.Checkout().Rebasing()
	return &work, nil
}
