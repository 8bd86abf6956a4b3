package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/state"
)

// commandItems returns the questions of commands, oldest first.
func (q Queue) commandItems(ctx context.Context, names []string) (items []Item, err error) {
	entries, err := os.ReadDir(q.Host.Home.Path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		id, ready := strings.CutSuffix(entry.Name(), suffix)
		if !ready {
			continue
		}
		item, err := q.call(ctx, id, func(Question, net.Conn) error { return nil })
		if err != nil && fault.CodeOf(err) != fault.NotFound {
			return nil, err
		}
		if err == nil && selects(names, item.Sandbox) {
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return a.Last.Compare(b.Last) })
	return items, nil
}

// answerCommand succeeds once the command has sent the answer back.
func (q Queue) answerCommand(ctx context.Context, id string, answer Answer) (Item, error) {
	return q.call(ctx, id, func(question Question, conn net.Conn) error {
		if err := question.check(answer); err != nil {
			return err
		}
		if json.NewEncoder(conn).Encode(answer) != nil || json.NewDecoder(conn).Decode(&answer) != nil {
			return errGone(id)
		}
		return nil
	})
}

// call connects to the command that asks a question, and reads that question.
func (q Queue) call(ctx context.Context, id string, use func(Question, net.Conn) error) (_ Item, err error) {
	var conn net.Conn
	err = state.WithSocketPath(q.Host.Home.Path(folder), id+suffix, func(path string) (err error) {
		conn, err = (&net.Dialer{}).DialContext(ctx, "unix", path)
		return err
	})
	if errors.Is(err, syscall.ECONNREFUSED) {
		// The command was killed.
		if err := os.RemoveAll(q.Host.Home.Path(folder, id+suffix)); err != nil {
			return Item{}, err
		}
	}
	if err != nil {
		return Item{}, errGone(id)
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	var sent message
	if conn.SetDeadline(time.Now().Add(callTimeout)) != nil || json.NewDecoder(conn).Decode(&sent) != nil {
		return Item{}, errGone(id)
	}
	if sent.Version > version {
		return Item{}, fault.New(state.CodeNewerFormat, "the question %s is from a newer foundry", id).
			Hint("answer it with that one")
	}
	question := sent.Question
	return Item{
		Kind: KindCommand, Sandbox: question.Sandbox, Subject: cmdrule.Quote(question.Command), Waiting: true, Count: 1,
		Last: sent.Since, Reason: string(question.Topic), Message: "it wants to " + question.Action(),
		ID: id, Question: &question,
	}, use(question, conn)
}
