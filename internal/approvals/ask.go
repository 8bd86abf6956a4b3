package approvals

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/state"
)

const (
	// askTimeout is how long a command's question waits for its answer.
	askTimeout = 10 * time.Minute
	// pollInterval is how soon a command or a watcher notices that the other has come or gone.
	pollInterval = 200 * time.Millisecond
	// callTimeout bounds one look at a question, or one answer.
	callTimeout = 10 * time.Second

	folder  = "questions"
	suffix  = ".sock"
	version = 1
)

// message is what a command sends to whoever connects to its socket.
type message struct {
	Version  int       `json:"version"`
	ID       string    `json:"id"`
	Since    time.Time `json:"since"`
	Question Question  `json:"question"`
}

// Ask queues a command's question, and waits for the answer for as long as someone watches its sandbox.
// Otherwise it fails with ErrNobody.
func (q Queue) Ask(ctx context.Context, question Question) (answer Answer, err error) {
	if err := q.checkWatched(question.Sandbox); err != nil {
		return "", err
	}
	id := strings.ToLower(rand.Text()[:8])
	sent := message{Version: version, ID: id, Since: time.Now().UTC(), Question: question}
	listener, err := listen(q.Host.Home.Path(folder), id)
	if err != nil {
		return "", fmt.Errorf("queue the question: %w", err)
	}
	defer func() { err = errors.Join(err, listener.Close(), os.RemoveAll(q.Host.Home.Path(folder, id+suffix))) }()
	ctx, cancel := context.WithTimeoutCause(ctx, askTimeout, fmt.Errorf("%w within %s", ErrNobody, askTimeout))
	defer cancel()
	for {
		err := errors.Join(context.Cause(ctx), q.checkWatched(question.Sandbox))
		if err = errors.Join(err, listener.SetDeadline(time.Now().Add(pollInterval))); err != nil {
			return "", err
		}
		conn, err := listener.Accept()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue
		} else if err != nil {
			return "", err
		}
		answer, ok := serve(conn, sent)
		if err := conn.Close(); err != nil {
			return "", err
		} else if ok {
			return answer, q.noteAnswer(id, answer)
		}
	}
}

// serve shows the question to one caller. Most only look, and hang up.
func serve(conn net.Conn, sent message) (answer Answer, ok bool) {
	encoder := json.NewEncoder(conn)
	ok = conn.SetDeadline(time.Now().Add(callTimeout)) == nil && encoder.Encode(sent) == nil &&
		json.NewDecoder(conn).Decode(&answer) == nil && sent.Question.check(answer) == nil &&
		encoder.Encode(answer) == nil
	return answer, ok
}

func listen(dir, id string) (listener *net.UnixListener, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The socket gets its name once it listens, since one that doesn't is cleared away.
	err = state.WithSocketPath(dir, id, func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Rename(filepath.Join(dir, id), filepath.Join(dir, id+suffix)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// watchLock is held by those who watch the named sandbox, or with no name all.
func (q Queue) watchLock(name string) string { return q.Host.Home.Lock("approvals", name) }

func (q Queue) checkWatched(name string) error {
	for _, path := range []string{q.watchLock(""), q.watchLock(name)} {
		if held, err := state.IsHeld(path); held || err != nil {
			return err
		}
	}
	return ErrNobody
}

func (q Queue) markWatched(ctx context.Context, names []string) (leave func() error, err error) {
	if len(names) == 0 {
		names = []string{""}
	}
	var locks []*state.Lock
	leave = func() (err error) {
		for _, lock := range locks {
			err = errors.Join(err, lock.Unlock())
		}
		return err
	}
	for _, name := range names {
		lock, err := state.AcquireShared(ctx, q.watchLock(name), nil)
		if err != nil {
			return nil, errors.Join(err, leave())
		}
		locks = append(locks, lock)
	}
	return leave, nil
}
