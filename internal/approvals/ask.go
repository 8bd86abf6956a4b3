// Package approvals carries a question from a command without a terminal to
// `foundry approvals`, and the answer back. It is not an API.
//
// Whoever asks listens on a socket in the foundry home, which no sandbox reaches.
// So a command line is never stored, and a question ends with its asker.
package approvals

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"foundry/state"
)

const (
	// Wait is how long a question waits for its answer.
	Wait = 10 * time.Minute
	// Poll is how soon either side notices that the other has come or gone.
	Poll = 200 * time.Millisecond

	folder  = "questions"
	suffix  = ".sock"
	version = 1
	// callTimeout bounds one look at a question, or one answer.
	callTimeout = 10 * time.Second
)

// Waiting is a question that has no answer yet.
type Waiting struct {
	Version  int       `json:"version"`
	ID       string    `json:"id"`
	Since    time.Time `json:"since"`
	Question Question  `json:"question"`
}

// Queue is where one home's questions wait.
type Queue struct{ Home state.Home }

// Ask waits for the answer for as long as someone attends to the question's place.
// Otherwise it fails with ErrNobody.
func (d Queue) Ask(ctx context.Context, q Question) (answer Answer, err error) {
	if err := d.attended(q.Sandbox); err != nil {
		return "", err
	}
	waiting := Waiting{Version: version, ID: strings.ToLower(rand.Text()[:8]), Since: time.Now().UTC(), Question: q}
	listener, err := d.listen(waiting.ID)
	if err != nil {
		return "", fmt.Errorf("put up the question: %w", err)
	}
	defer func() { err = errors.Join(err, listener.Close(), os.RemoveAll(d.Home.Path(folder, waiting.ID+suffix))) }()
	ctx, cancel := context.WithTimeoutCause(ctx, Wait, fmt.Errorf("%w within %s", ErrNobody, Wait))
	defer cancel()
	for {
		if err := errors.Join(context.Cause(ctx), d.attended(q.Sandbox), listener.SetDeadline(time.Now().Add(Poll))); err != nil {
			return "", err
		}
		conn, err := listener.Accept()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue
		} else if err != nil {
			return "", err
		}
		answer, ok := serve(conn, waiting)
		if err := conn.Close(); ok || err != nil {
			return answer, err
		}
	}
}

// serve shows the question to one caller. Most only look, and hang up.
func serve(conn net.Conn, waiting Waiting) (answer Answer, ok bool) {
	encoder := json.NewEncoder(conn)
	ok = conn.SetDeadline(time.Now().Add(callTimeout)) == nil && encoder.Encode(waiting) == nil &&
		json.NewDecoder(conn).Decode(&answer) == nil && slices.Contains(waiting.Question.Answers, answer) && encoder.Encode(answer) == nil
	return answer, ok
}

func (d Queue) listen(id string) (listener *net.UnixListener, err error) {
	if err := os.MkdirAll(d.Home.Path(folder), 0o700); err != nil {
		return nil, err
	}
	// It gets its name once it listens, since a socket that doesn't is cleared away.
	err = state.WithSocketPath(d.Home.Path(folder), id, func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Rename(d.Home.Path(folder, id), d.Home.Path(folder, id+suffix)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (d Queue) attended(place string) error {
	for _, name := range []string{"", place} {
		if _, err := os.Stat(d.presence(name)); err != nil {
			continue
		}
		lock, free, err := state.TryAcquire(d.presence(name))
		if err != nil || !free {
			return err
		}
		if err := lock.Unlock(); err != nil {
			return err
		}
	}
	return ErrNobody
}

func (d Queue) presence(place string) string { return d.Home.Lock("approvals", place) }

// Attend makes the questions from the named sandboxes wait, or with no name all, until leave.
func (d Queue) Attend(ctx context.Context, places []string) (leave func() error, err error) {
	if len(places) == 0 {
		places = []string{""}
	}
	var locks []*state.Lock
	leave = func() (err error) {
		for _, lock := range locks {
			err = errors.Join(err, lock.Unlock())
		}
		return err
	}
	for _, place := range places {
		lock, err := state.AcquireShared(ctx, d.presence(place), nil)
		if err != nil {
			return nil, errors.Join(err, leave())
		}
		locks = append(locks, lock)
	}
	return leave, nil
}
