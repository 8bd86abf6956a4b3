package run

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"foundry/internal/approvals"
	"foundry/state"
)

const (
	answersFile    = "answers.json"
	answersVersion = 1
	maxApproved    = 1000
	maxDenied      = 32
)

// storedAnswers knows commands by their hashes, since an argument may be a secret. The newest come last.
type storedAnswers struct {
	Version  int      `json:"version"`
	Approved []string `json:"approved"`
	// Denied is what commands were last refused, for a caller that comes back to escalate.
	Denied []deniedCommand `json:"denied"`
}

type deniedCommand struct {
	Command string   `json:"command"`
	Denials []Denial `json:"denials"`
}

// answerStore reads and writes, in dir, what is remembered of one command in one folder.
type answerStore struct {
	dir, folder string
	args        []string
}

func (s answerStore) key(topic approvals.Topic, target string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", topic, target, s.folder, s.args)))
}

func (s answerStore) read() (storedAnswers, error) {
	return state.ReadJSONOr(filepath.Join(s.dir, answersFile), answersVersion, storedAnswers{Version: answersVersion})
}

func (s answerStore) update(ctx context.Context, change func(*storedAnswers)) error {
	return state.WithLock(ctx, filepath.Join(s.dir, "answers.lock"), nil, func() error {
		known, err := s.read()
		if err != nil {
			return err
		}
		change(&known)
		known.Approved = known.Approved[max(0, len(known.Approved)-maxApproved):]
		known.Denied = known.Denied[max(0, len(known.Denied)-maxDenied):]
		return state.WriteJSON(filepath.Join(s.dir, answersFile), known)
	})
}

func (s answerStore) approved(q approvals.Question) (bool, error) {
	known, err := s.read()
	return slices.Contains(known.Approved, s.key(q.Topic, q.Target)), err
}

func (s answerStore) approve(ctx context.Context, q approvals.Question) error {
	key := s.key(q.Topic, q.Target)
	return s.update(ctx, func(known *storedAnswers) { known.Approved = append(known.Approved, key) })
}

func (s answerStore) isOwn(entry deniedCommand) bool { return entry.Command == s.key("", "") }

func (s answerStore) setDenials(ctx context.Context, denials []Denial) error {
	if len(denials) == 0 {
		return nil
	}
	for i := range denials {
		denials[i].Message = denials[i].Reason // The message is the command's output.
	}
	return s.update(ctx, func(known *storedAnswers) {
		known.Denied = append(slices.DeleteFunc(known.Denied, s.isOwn), deniedCommand{s.key("", ""), denials})
	})
}

func (s answerStore) lastDenials() ([]Denial, error) {
	known, err := s.read()
	if at := slices.IndexFunc(known.Denied, s.isOwn); at >= 0 {
		return known.Denied[at].Denials, err
	}
	return nil, err
}
