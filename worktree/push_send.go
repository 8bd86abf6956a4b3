package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"foundry/state"
)

// send pushes with the user's own git, and returns the refs that the remote
// rejected. Each ref moves only from the value that was checked. The caller holds the lock.
func (p Pusher) send(ctx context.Context, g git, remote Listing, push Push) (map[string]string, error) {
	user, err := p.Origin.source.access(ctx)
	if err != nil {
		return nil, err
	}
	book, err := readLedger(p.ledgerPath())
	if err != nil {
		return nil, err
	}
	book.settle(remote)
	for _, u := range push.Updates {
		book.Attempts[u.branch()] = book.after(u)
	}
	if err := state.WriteJSON(p.ledgerPath(), book); err != nil {
		return nil, err
	}
	transfer := p.Origin.transfer
	transfer.echo = &remoteLines{to: push.Messages}
	out, failure := transfer.once(ctx, user.in(g), pushArguments(user.pushURL, push)...)
	answers := parsePushAnswers(out)
	rejected := map[string]string{}
	for _, u := range push.Updates {
		answer, ok := answers[u.Ref]
		if !ok {
			return nil, errors.Join(failure, onlyIf(failure == nil, fmt.Errorf("git push gave no answer for %s", u.Ref)))
		}
		switch answer.flag {
		case "!":
			rejected[u.Ref] = answer.reason
		case " ", "+", "*":
			book.Branches[u.branch()] = book.Attempts[u.branch()]
		}
		if !answer.lost {
			delete(book.Attempts, u.branch())
		}
	}
	return rejected, state.WriteJSON(p.ledgerPath(), book)
}

func onlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

func pushArguments(url string, push Push) []string {
	args := []string{"push", "--porcelain", "--progress", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"}
	if push.Atomic {
		args = append(args, "--atomic")
	}
	if filepath.IsAbs(url) || strings.HasPrefix(url, "file:") {
		// A repository may be set to change its files when the branch that is checked out moves.
		args = append(args, "--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack")
	}
	var refspecs []string
	for _, u := range push.Updates {
		args = append(args, "--force-with-lease="+u.Ref+":"+u.Old)
		refspecs = append(refspecs, u.New+":"+u.Ref)
	}
	return append(append(args, "--", url), refspecs...)
}

// pushAnswer is a line of `git push --porcelain`. It is lost if the remote's word never came.
type pushAnswer struct {
	flag, reason string
	lost         bool
}

func parsePushAnswers(out string) map[string]pushAnswer {
	answers := map[string]pushAnswer{}
	for line := range strings.Lines(out) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 3)
		if len(parts) < 3 {
			continue
		}
		_, ref, _ := strings.Cut(parts[1], ":")
		summary, reason, given := strings.Cut(parts[2], " (")
		if !given {
			reason = summary
		}
		answers[ref] = pushAnswer{parts[0], strings.TrimSuffix(reason, ")"), summary == "[remote failure]"}
	}
	return answers
}

// remoteLines passes on what the remote says in git's stderr, and nothing that the host's side says.
type remoteLines struct {
	to      io.Writer
	partial []byte
}

func (r *remoteLines) Write(chunk []byte) (int, error) {
	for r.partial = append(r.partial, chunk...); ; {
		end := bytes.IndexAny(r.partial, "\r\n")
		if end < 0 {
			return len(chunk), nil
		}
		line, fromRemote := bytes.CutPrefix(r.partial[:end], []byte("remote: "))
		// A line that ends in a carriage return is a count that the next one replaces.
		if fromRemote && r.partial[end] == '\n' {
			if _, err := fmt.Fprintf(r.to, "%s\n", bytes.TrimRight(line, " ")); err != nil {
				return 0, err
			}
		}
		r.partial = r.partial[end+1:]
	}
}
