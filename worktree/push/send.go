package push

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// send pushes with the user's own git, and returns the remote's answer, which stands even beside an
// error. Each ref moves only from the value that was checked. The caller holds the lock.
func (p Pusher) send(ctx context.Context, g git.Repo, remote worktree.RemoteRefs, request Request) (Result, error) {
	user, err := p.Origin.source.Access(ctx)
	if err != nil {
		return Result{}, err
	}
	log, err := readLog(p.logPath())
	if err != nil {
		return Result{}, err
	}
	log.reconcile(remote)
	for _, u := range request.Updates {
		log.Attempts[u.branch()] = log.after(u)
	}
	if err := state.WriteJSON(p.logPath(), log); err != nil {
		return Result{}, err
	}
	transfer := p.Origin.transfer
	transfer.Stderr = &remoteLines{to: request.Messages}
	out, failure := transfer.Run(ctx, user.For(g), 1, pushArguments(user.PushURL, request)...)
	answers := parsePushAnswers(out)
	if p.findLostAnswers(ctx, user, request.Updates, answers) != nil {
		failure = errors.Join(failure, errors.New("the remote can't be reached now to see whether it took the push"))
	}
	rejected := map[string]string{}
	for _, u := range request.Updates {
		answer, ok := answers[u.Ref]
		if !ok {
			return Result{}, cmp.Or(failure, fmt.Errorf("git push gave no answer for %s", u.Ref))
		}
		switch answer.flag {
		case "!":
			rejected[u.Ref] = answer.reason
		case " ", "+", "*":
			log.Branches[u.branch()] = log.Attempts[u.branch()]
		}
		if !answer.lost {
			delete(log.Attempts, u.branch())
		}
	}
	return Result{Rejected: rejected, answered: true}, state.WriteJSON(p.logPath(), log)
}

// findLostAnswers looks where the remote has each ref whose answer never came: it may have moved all the same.
func (p Pusher) findLostAnswers(
	ctx context.Context, user worktree.Access, updates []Update, answers map[string]pushAnswer,
) error {
	args := []string{"ls-remote", "--", user.PushURL}
	lost := slices.DeleteFunc(slices.Clone(updates), func(u Update) bool {
		answer, ok := answers[u.Ref]
		return ok && !answer.lost
	})
	if len(lost) == 0 {
		return nil
	}
	for _, u := range lost {
		args = append(args, u.Ref)
	}
	out, err := p.Origin.transfer.Run(ctx, user.For(git.Repo{}), 1, args...)
	now := worktree.ParseRemoteRefs(out, worktree.Source{})
	for _, u := range lost {
		if now.IDs[u.Ref] == u.New {
			answers[u.Ref] = pushAnswer{flag: " "}
		}
	}
	return err
}

func pushArguments(url string, request Request) []string {
	args := []string{"push", "--porcelain", "--progress", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"}
	if request.Atomic {
		args = append(args, "--atomic")
	}
	if filepath.IsAbs(url) || strings.HasPrefix(url, "file:") {
		// A repository may be set to change its files when the branch that is checked out moves.
		args = append(args, "--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack")
	}
	var refspecs []string
	for _, u := range request.Updates {
		args = append(args, "--force-with-lease="+u.Ref+":"+u.Old)
		refspecs = append(refspecs, u.New+":"+u.Ref)
	}
	return append(append(args, "--", url), refspecs...)
}

// pushAnswer is a line of `git push --porcelain`. It is lost if the remote's answer never came.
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

// longestRemoteLine bounds what is kept of a line that has not ended yet.
const longestRemoteLine = 64 << 10

func (r *remoteLines) Write(chunk []byte) (int, error) {
	for r.partial = append(r.partial, chunk...); ; {
		end := bytes.IndexAny(r.partial, "\r\n")
		if end < 0 {
			r.partial = r.partial[:min(len(r.partial), longestRemoteLine)]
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

const (
	logFile    = "pushes.json"
	logVersion = 1
)

// pushLog is what a sandbox has pushed, by branch.
type pushLog struct {
	Version  int               `json:"version"`
	Branches map[string]pushed `json:"branches"`
	// Attempts are written before a push goes out. One whose answer was lost
	// counts if the remote turns out to have its tip.
	Attempts map[string]pushed `json:"attempts"`
}

// pushed is a branch as the sandbox's last push left it.
type pushed struct {
	Tip string `json:"tip"`
	// LastForeignCommit is the newest commit that somebody else put on the branch. All above it is the sandbox's.
	LastForeignCommit string `json:"floor,omitempty"`
	Created           bool   `json:"created,omitempty"`
}

func readLog(path string) (pushLog, error) {
	log, err := state.ReadJSON[pushLog](path, logVersion)
	if log.Branches == nil {
		log.Branches = map[string]pushed{}
	}
	if log.Attempts == nil {
		log.Attempts = map[string]pushed{}
	}
	log.Version = logVersion
	return log, safefs.IgnoreMissing(err)
}

// reconcile updates the log from what the remote shows: attempts that arrived, and branches that are gone.
func (l pushLog) reconcile(remote worktree.RemoteRefs) {
	for branch, attempt := range l.Attempts {
		if remote.IDs[git.Heads+branch] == attempt.Tip {
			l.Branches[branch] = attempt
		}
	}
	clear(l.Attempts)
	for branch := range l.Branches {
		if remote.IDs[git.Heads+branch] == "" {
			delete(l.Branches, branch)
		}
	}
}

// after returns the entry that u would leave. Its LastForeignCommit is what u must keep.
func (l pushLog) after(u Update) pushed {
	last := l.Branches[u.branch()]
	next := pushed{Tip: u.New, LastForeignCommit: u.Old, Created: last.Created || u.Old == ""}
	if u.Old != "" && u.Old == last.Tip {
		next.LastForeignCommit = last.LastForeignCommit
	}
	return next
}
