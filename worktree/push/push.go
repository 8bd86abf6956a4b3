// Package push stands between a sandbox and the real remotes. It keeps the copies that a sandbox fetches from, checks
// each push against the policy, and sends on what passes with the user's own git. Nothing of a refused push leaves the
// host, and no login reaches the sandbox. It is not an API.
package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"time"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// Pusher sends a sandbox's commits to one of its remotes.
type Pusher struct {
	Origin *Remote
	Policy Policy
	// Branch is the one that the sandbox was made for, Target the one that its work is meant for, and Base its start.
	Branch, Target, Base string
}

// Request is what a sandbox's git asks for.
type Request struct {
	Updates []Update
	Atomic  bool
	Pack    io.Reader
	// Messages gets the lines that the remote prints.
	Messages io.Writer
}

// Result is the policy's violations or, if there are none, the remote's answer.
type Result struct {
	Violations []Violation
	// Rejected holds the remote's reason for each ref that it did not take.
	Rejected map[string]string
	// Unrecorded is what went wrong on the host once the remote had answered. The answer stands.
	Unrecorded error
	answered   bool
}

// keepAnswer turns an error that came after the remote's answer into a remark on that.
func (r *Result) keepAnswer(err error) error {
	if !r.answered {
		return err
	}
	r.Unrecorded = err
	return nil
}

// checkTimeout bounds the inspection of one push.
const checkTimeout = 10 * time.Minute

func (p Pusher) logPath() string {
	name := logFile
	if p.Origin.isNamed() {
		name = "pushes-" + filepath.Base(p.Origin.dir) + ".json"
	}
	return filepath.Join(filepath.Dir(filepath.Dir(p.Origin.dir)), name)
}

// Receive checks a push and, if nothing in it is refused, sends it on. Its objects
// stay in quarantine until the remote has them. Only one call may run at a time.
func (p Pusher) Receive(ctx context.Context, request Request) (result Result, err error) {
	// Whatever the sandbox was shown earlier, the remote is checked as it is now.
	remote, log, err := p.refresh(ctx)
	if err != nil {
		return result, err
	}
	for _, u := range request.Updates {
		result.Violations = append(result.Violations, p.checkRef(u, remote, log)...)
	}
	if len(result.Violations) > 0 {
		return result, nil
	}
	if result.Rejected = stale(request.Updates, remote); len(result.Rejected) > 0 {
		return result, nil
	}
	g, objects, err := p.Origin.quarantine("incoming")
	if err != nil {
		return result, err
	}
	defer func() { err = result.keepAnswer(errors.Join(err, safefs.RemoveAll(objects))) }()
	if result.Violations, err = p.unpack(ctx, g, request); err != nil || len(result.Violations) > 0 {
		return result, err
	}
	for _, u := range request.Updates {
		violations, err := p.checkCommits(ctx, g, u, log)
		if err != nil {
			return result, err
		}
		result.Violations = append(result.Violations, violations...)
	}
	if len(result.Violations) > 0 {
		return result, nil
	}
	if err := p.uploadLargeFiles(ctx, g, request.Updates, p.Policy.MaxSize); errors.Is(err, git.ErrLFSTooLarge) {
		return Result{Violations: p.Policy.tooLarge(request.Updates[0])}, nil
	} else if err != nil {
		return result, err
	}
	if err := p.noteTargetPush(ctx, request.Updates); err != nil {
		return result, err
	}
	err = p.Origin.withLock(ctx, func() error {
		if result, err = p.send(ctx, g, remote, request); err != nil || len(result.Rejected) == len(request.Updates) {
			return err
		}
		return p.Origin.keepPacks(objects)
	})
	return result, err
}

func (p Pusher) refresh(ctx context.Context) (remote worktree.RemoteRefs, log pushLog, err error) {
	err = p.Origin.withLock(ctx, func() error {
		if remote, err = p.Origin.refresh(ctx); err != nil {
			return err
		}
		if log, err = readLog(p.logPath()); err == nil {
			log.reconcile(remote)
		}
		return err
	})
	return remote, log, err
}

func (p Pusher) checkRef(u Update, remote worktree.RemoteRefs, log pushLog) []Violation {
	violations := p.Policy.checkRef(u, remote, u.branch() == p.Branch || log.Branches[u.branch()].Created)
	if len(violations) > 0 && p.Origin.source.IsOwnOrigin() && u.New != "" && u.Ref == git.Heads+remote.Default {
		violations[0].Message = remote.Default + " is checked out in the repository that this sandbox was made from"
	}
	return violations
}

// stale rejects all of a push if a ref is no longer where the sandbox saw it.
func stale(updates []Update, remote worktree.RemoteRefs) map[string]string {
	rejected := map[string]string{}
	for _, moved := range updates {
		if remote.IDs[moved.Ref] != moved.Old {
			for _, u := range updates {
				rejected[u.Ref] = moved.branch() + " has just moved on the remote; fetch first"
			}
		}
	}
	return rejected
}

// quarantine returns a git that has an empty object folder of its own, and reads the copy's.
func (r *Remote) quarantine(name string, lenders ...string) (g git.Repo, objects string, err error) {
	objects = r.dir + "." + name
	if err := safefs.RemoveAll(objects); err != nil {
		return g, "", err
	}
	err = git.Borrow(objects, append(lenders, filepath.Join(r.dir, "objects"))...)
	err = errors.Join(err, safefs.Dir(objects).MkdirAll("pack"))
	return r.copy().WithObjects(objects), objects, err
}

// keepPacks gives the copy what has just been pushed, so that it need not fetch that. Git sees a pack once it has its
// index.
func (r *Remote) keepPacks(objects string) error {
	files, err := safefs.Dir(objects).ReadDir("pack")
	for _, kind := range []string{".pack", ".idx"} {
		for _, file := range files {
			if err == nil && filepath.Ext(file.Name()) == kind {
				name := "pack/" + file.Name()
				err = safefs.Dir(objects).Rename(name, safefs.Dir(r.dir), "objects/"+name)
			}
		}
	}
	return err
}

// unpack reads the pack with git's object checks on, which also find what it lacks.
func (p Pusher) unpack(ctx context.Context, g git.Repo, request Request) ([]Violation, error) {
	pack := &io.LimitedReader{R: request.Pack, N: math.MaxInt64}
	if p.Policy.MaxSize > 0 {
		pack.N = p.Policy.MaxSize + 1
	}
	err := g.Pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", "--fix-thin")
	if pack.N == 0 {
		return p.Policy.tooLarge(request.Updates[0]), nil
	}
	if git.Failed(err) {
		return request.Updates[0].violation(RuleBadObjects, "its objects fail git's checks: %s", git.Explain(err)), nil
	}
	return nil, err
}

// checkCommits applies the rules on what an update replaces and what it brings.
func (p Pusher) checkCommits(ctx context.Context, g git.Repo, u Update, log pushLog) ([]Violation, error) {
	late := fault.New(fault.Refused, "the push could not be checked within %s", checkTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, late)
	defer cancel()
	if id, err := g.Commit(ctx, u.New); err != nil || id != u.New {
		return u.violation(RuleBadObjects, "%.10s is not a commit that the push brings or the remote has", u.New), err
	}
	var violations []Violation
	if foreign := log.after(u).LastForeignCommit; foreign != "" {
		kept, err := g.IsAncestor(ctx, foreign, u.New)
		if err != nil {
			return nil, fmt.Errorf("look for %.10s in the history of %s: %w", foreign, u.branch(), err)
		}
		if !kept {
			violations = u.violation(RuleForcePush,
				"it would drop commit %.10s from %s, and this sandbox didn't push that", foreign, u.branch())
		}
	}
	touched, err := p.Policy.checkPaths(ctx, g, u)
	if errors.Is(err, errTooManyChanges) {
		touched, err = u.violation(RuleTooLarge, "%v", err), nil
	}
	return append(violations, touched...), err
}
