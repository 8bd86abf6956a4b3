package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"foundry/internal/fault"
	"foundry/state"
)

// List returns the questions from the named sandboxes, or with no name all, oldest first.
func (d Queue) List(ctx context.Context, places []string) (all []Waiting, err error) {
	entries, err := os.ReadDir(d.Home.Path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		id, ready := strings.CutSuffix(entry.Name(), suffix)
		if !ready {
			continue
		}
		err := d.call(ctx, id, func(waiting Waiting, _ net.Conn) error {
			if len(places) == 0 || slices.Contains(places, waiting.Question.Sandbox) {
				all = append(all, waiting)
			}
			return nil
		})
		if err != nil && fault.CodeOf(err) != fault.NotFound {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b Waiting) int { return a.Since.Compare(b.Since) })
	return all, nil
}

// Answer returns nil once the asker has taken the answer.
func (d Queue) Answer(ctx context.Context, id string, answer Answer) error {
	return d.call(ctx, id, func(waiting Waiting, conn net.Conn) error {
		if !slices.Contains(waiting.Question.Answers, answer) {
			return fault.New(fault.Usage, "%q is not an answer to that question", answer).Hint("its answers are %v", waiting.Question.Answers)
		}
		if json.NewEncoder(conn).Encode(answer) != nil || json.NewDecoder(conn).Decode(&answer) != nil {
			return errGone(id)
		}
		return nil
	})
}

func errGone(id string) error {
	return fault.New(fault.NotFound, "no question %q is waiting", id).Hint("it may have been answered or given up; `foundry approvals` lists what waits")
}

func (d Queue) call(ctx context.Context, id string, use func(Waiting, net.Conn) error) (err error) {
	name := id + suffix
	if filepath.Base(name) != name {
		return errGone(id)
	}
	var conn net.Conn
	err = state.WithSocketPath(d.Home.Path(folder), name, func(path string) (err error) {
		conn, err = (&net.Dialer{}).DialContext(ctx, "unix", path)
		return err
	})
	if errors.Is(err, syscall.ECONNREFUSED) {
		// Its asker was killed.
		if err := os.RemoveAll(d.Home.Path(folder, name)); err != nil {
			return err
		}
	}
	if err != nil {
		return errGone(id)
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	var waiting Waiting
	if conn.SetDeadline(time.Now().Add(callTimeout)) != nil || json.NewDecoder(conn).Decode(&waiting) != nil {
		return errGone(id)
	}
	if waiting.Version > version {
		return fault.New(state.CodeNewerFormat, "the question %s is from a newer foundry", id).Hint("answer it with that one")
	}
	return use(waiting, conn)
}
