package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/state"
)

// Position is where a commit of a sandbox stands against its target. The host works it out from its own repositories
// and the user's, so nothing in the sandbox can change it.
type Position struct {
	// Target is the branch's name, or "" if there is none.
	Target string `json:"target"`
	// MergeBases are the newest commits that the sandbox shares with its target or its base. What they don't reach is
	// its own work. There is at least one, and more only where two lines of history were merged.
	MergeBases []string `json:"merge_bases"`
	// Ahead counts the sandbox's own commits, and Behind those of the target that it lacks.
	Ahead  int `json:"ahead"`
	Behind int `json:"behind"`
	// Merged says that it has made commits, and that the target or a branch that foundry merged into has them all.
	Merged bool `json:"merged"`
	// Warning says what could not be worked out. The rest then errs towards more work, and less of it merged.
	Warning string `json:"warning,omitempty"`
}

// MergeBase is the commit from which the sandbox's changes count.
func (p Position) MergeBase() string { return p.MergeBases[0] }

// positionNote is position.json, which spares `list` all git until a branch moves. It goes to the trash too.
type positionNote struct {
	Version  int      `json:"version"`
	Tip      string   `json:"tip"`
	Branches string   `json:"branches"` // a digest
	Position Position `json:"position"`
	// Own is the last tip that had work of the sandbox's own. Without it, a sandbox whose commits were merged looks
	// like one that has only followed its target.
	Own     string `json:"own,omitempty"`
	Guessed string `json:"guessed_target,omitempty"`
}

const (
	positionFile    = "position.json"
	positionVersion = 1
)

// readPositionNote returns an empty note in place of one that is missing or damaged.
func readPositionNote(box *record.Sandbox) positionNote {
	note, err := state.ReadJSON[positionNote](box.Path(positionFile), positionVersion)
	if err != nil || len(note.Position.MergeBases) == 0 {
		return positionNote{}
	}
	return note
}

// copyPositionNote tells a fork which commit was its parent's own, as git can't once that is in the target.
func copyPositionNote(fork, parent *record.Sandbox) error {
	note := readPositionNote(parent)
	if note.Tip == "" {
		return nil
	}
	return state.WriteJSON(fork.Path(positionFile), note)
}

// PositionOf places the sandbox's tip, which work.git must have. It sends no traffic, and starts nothing.
func PositionOf(ctx context.Context, box *record.Sandbox, tip string) (Position, error) {
	return new(Branches).Position(ctx, box, tip)
}

// Position is PositionOf for one of many sandboxes.
func (b *Branches) Position(ctx context.Context, box *record.Sandbox, tip string) (Position, error) {
	note := readPositionNote(box)
	known, err := b.read(ctx, box, note.Guessed)
	switch {
	case err != nil:
	case note.Tip == tip && note.Branches == known.digest():
		return note.Position, nil
	case note.Tip == "" && tip == box.Base && known.allAt(tip) && known.guessed == "":
		return Position{Target: known.Name, MergeBases: []string{tip}}, nil // nothing has happened yet
	default:
		if note, err = updatePositionNote(ctx, box, tip, known); err == nil {
			return note.Position, nil
		}
	}
	position, failed := newPlacer(box, branchTips{}).count(ctx, tip)
	position.Warning = fmt.Sprintf("the work is counted from the base, as the target branch can't be read: %v", err)
	return position, failed
}

func updatePositionNote(
	ctx context.Context, box *record.Sandbox, tip string, known branchTips,
) (note positionNote, err error) {
	err = box.WithLock(ctx, record.PositionLock, func() (err error) {
		if note = readPositionNote(box); note.Tip == tip && note.Branches == known.digest() {
			return nil // whoever held the lock has just done it
		}
		note = positionNote{
			Version: positionVersion, Tip: tip, Branches: known.digest(), Own: note.Own, Guessed: known.guessed,
		}
		if note.Position, note.Own, err = newPlacer(box, known).place(ctx, tip, note.Own); err != nil {
			return err
		}
		err = state.WriteJSON(box.Path(positionFile), note)
		return fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err) // destroyed meanwhile
	})
	return note, err
}

// IsMerged reports whether the target, or a branch that foundry has merged into, has a commit or all its changes. It
// needs only the record and the mirror, so it serves the trash too. A commit that the host lacks is not merged.
func IsMerged(ctx context.Context, box *record.Sandbox, commit string) (bool, error) {
	if !box.Checkout().Mirror.Exists() {
		return false, nil
	}
	known, err := new(Branches).read(ctx, box, "")
	if err != nil {
		return false, err
	}
	return newPlacer(box, known).isMerged(ctx, commit)
}
