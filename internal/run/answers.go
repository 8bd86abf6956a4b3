package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"foundry/internal/approvals"
	"foundry/state"
)

const (
	memoryFile    = "answers.json"
	memoryVersion = 1
	maxApproved   = 1000
	maxDenied     = 32
)

// memory knows commands by their hashes, since an argument may be a secret. The newest come last.
type memory struct {
	Version  int      `json:"version"`
	Approved []string `json:"approved"`
	// Denied is what commands were last refused, for a caller that comes back to escalate.
	Denied []denied `json:"denied"`
}

type denied struct {
	Command string   `json:"command"`
	Denials []Denial `json:"denials"`
}

func (j *execution) key(topic approvals.Topic, target string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", topic, target, j.Folder, j.Args)))
}

func (j *execution) recall() (memory, error) {
	known, err := state.ReadJSON[memory](filepath.Join(j.Dir, memoryFile), memoryVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return memory{Version: memoryVersion}, nil
	}
	return known, err
}

func (j *execution) memorize(ctx context.Context, change func(*memory)) (err error) {
	lock, err := state.Acquire(ctx, filepath.Join(j.Dir, "answers.lock"), nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	known, err := j.recall()
	if err != nil {
		return err
	}
	change(&known)
	known.Approved, known.Denied = known.Approved[max(0, len(known.Approved)-maxApproved):], known.Denied[max(0, len(known.Denied)-maxDenied):]
	return state.WriteJSON(filepath.Join(j.Dir, memoryFile), known)
}

func (j *execution) remembers(q approvals.Question) (bool, error) {
	known, err := j.recall()
	return slices.Contains(known.Approved, j.key(q.Topic, q.Target)), err
}

func (j *execution) remember(ctx context.Context, q approvals.Question) error {
	return j.memorize(ctx, func(m *memory) { m.Approved = append(m.Approved, j.key(q.Topic, q.Target)) })
}

func (j *execution) rememberDenials(ctx context.Context) error {
	entry := denied{Command: j.key("", ""), Denials: j.liftable(j.result.Denials)}
	if len(entry.Denials) == 0 {
		return nil
	}
	for i := range entry.Denials {
		entry.Denials[i].Message = entry.Denials[i].Reason // The message is the command's output.
	}
	return j.memorize(ctx, func(m *memory) {
		m.Denied = append(slices.DeleteFunc(m.Denied, func(old denied) bool { return old.Command == entry.Command }), entry)
	})
}

func (j *execution) lastDenials() ([]Denial, error) {
	known, err := j.recall()
	if at := slices.IndexFunc(known.Denied, func(old denied) bool { return old.Command == j.key("", "") }); at >= 0 {
		return known.Denied[at].Denials, err
	}
	return nil, err
}
