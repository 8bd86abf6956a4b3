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
	// Branch is the one that the sandbox was made for.
	Branch string
}

// Request is what a sandbox's git asks for.
type Request struct {
	Updates []Update
	Atomic  bool
	Pack    io.Reader
	// Messages gets the lines that the remote prints.
	Messages io.Writer
}

// Result is the policy's objections or, if there are none, the remote's answer.
type Result struct {
	Violations []Violation
	// Rejected holds the remote's reason for each ref that it did not take.
	Rejected map[string]string
	// Unrecorded is what went wrong on the host once the remote had answered. The answer stands.
	Unrecorded error
	answered   bool
}

// keepAnswer turns an error that came after the remote's answer into a remark on that.
func (o *Result) keepAnswer(err error) error {
	if !o.answered {
		return err
	}
	o.Unrecorded = err
	return nil
}

// CheckTimeout bounds the inspection of one push.
const checkTimeout = 10 * time.Minute

func (p Pusher) ledgerPath() string {
	name := ledgerFile
	if p.Origin.source.Remote.Name != "" {
		name = "pushes-" + filepath.Base(p.Origin.dir) + ".json"
	}
	return filepath.Join(filepath.Dir(filepath.Dir(p.Origin.dir)), name)
}

// Receive checks a push and, if nothing in it is refused, sends it on. Its objects
// stay in quarantine until the remote has them. Only one call may run at a time.
func (p Pusher) Receive(ctx context.Context, push Request) (outcome Result, err error) {
	// Whatever the sandbox was shown earlier, the remote is judged as it is now.
	remote, book, err := p.look(ctx)
	if err != nil {
		return outcome, err
	}
	for _, u := range push.Updates {
		outcome.Violations = append(outcome.Violations, p.checkRef(u, remote, book)...)
	}
	if len(outcome.Violations) > 0 {
		return outcome, nil
	}
	if outcome.Rejected = stale(push.Updates, remote); len(outcome.Rejected) > 0 {
		return outcome, nil
	}
	g, objects, err := p.Origin.quarantine("incoming")
	if err != nil {
		return outcome, err
	}
	defer func() { err = outcome.keepAnswer(errors.Join(err, safefs.RemoveAll(objects))) }()
	if outcome.Violations, err = p.unpack(ctx, g, push); err != nil || len(outcome.Violations) > 0 {
		return outcome, err
	}
	for _, u := range push.Updates {
		objections, err := p.checkCommits(ctx, g, u, book)
		if err != nil {
			return outcome, err
		}
		outcome.Violations = append(outcome.Violations, objections...)
	}
	if len(outcome.Violations) > 0 {
		return outcome, nil
	}
	if err := p.uploadLargeFiles(ctx, g, push.Updates, p.Policy.MaxSize); errors.Is(err, errLargeFilesTooLarge) {
		return Result{Violations: p.Policy.tooLarge(push.Updates[0])}, nil
	} else if err != nil {
		return outcome, err
	}
	err = p.Origin.locked(ctx, func() error {
		if outcome, err = p.send(ctx, g, remote, push); err != nil || len(outcome.Rejected) == len(push.Updates) {
			return err
		}
		return p.Origin.keepPacks(objects)
	})
	return outcome, err
}

func (p Pusher) look(ctx context.Context) (remote worktree.RemoteRefs, book pushLog, err error) {
	err = p.Origin.locked(ctx, func() error {
		if remote, err = p.Origin.refresh(ctx); err != nil {
			return err
		}
		if book, err = readLedger(p.ledgerPath()); err == nil {
			book.settle(remote)
		}
		return err
	})
	return remote, book, err
}

func (p Pusher) checkRef(u Update, remote worktree.RemoteRefs, book pushLog) []Violation {
	objections := p.Policy.checkRef(u, remote, u.branch() == p.Branch || book.Branches[u.branch()].Created)
	if len(objections) > 0 && p.Origin.source.IsOwnOrigin() && u.New != "" && u.Ref == git.Heads+remote.Default {
		objections[0].Message = remote.Default + " is checked out in the repository that this sandbox was made from"
	}
	return objections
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
	err = borrow(objects, append(lenders, filepath.Join(r.dir, "objects"))...)
	err = errors.Join(err, safefs.Dir(objects).MkdirAll("pack"))
	return r.copy().WithEnv("GIT_OBJECT_DIRECTORY=" + objects), objects, err
}

// keepPacks spares the copy from fetching what has just been pushed. Git sees a pack once it has its index.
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
func (p Pusher) unpack(ctx context.Context, g git.Repo, push Request) ([]Violation, error) {
	pack := &io.LimitedReader{R: push.Pack, N: math.MaxInt64}
	if p.Policy.MaxSize > 0 {
		pack.N = p.Policy.MaxSize + 1
	}
	err := g.Pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", "--fix-thin")
	if pack.N == 0 {
		return p.Policy.tooLarge(push.Updates[0]), nil
	}
	if _, fromGit := errors.AsType[*git.Error](err); fromGit {
		return push.Updates[0].objection(RuleBadObjects, "its objects fail git's checks: %s", git.Explain(err)), nil
	}
	return nil, err
}

// checkCommits applies the rules on what an update replaces and what it brings.
func (p Pusher) checkCommits(ctx context.Context, g git.Repo, u Update, book pushLog) (objections []Violation, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fault.New(fault.Refused, "the push could not be checked within %s", checkTimeout))
	defer cancel()
	if id, err := g.Commit(ctx, u.New); err != nil || id != u.New {
		return u.objection(RuleBadObjects, "%.10s is not a commit that the push brings or the remote has", u.New), err
	}
	if floor := book.after(u).LastForeignCommit; floor != "" {
		kept, err := g.Holds(ctx, "merge-base", "--is-ancestor", floor, u.New)
		if err != nil {
			return nil, fmt.Errorf("look for %.10s in the history of %s: %w", floor, u.branch(), err)
		}
		if !kept {
			objections = u.objection(RuleForcePush, "it would drop commit %.10s from %s, and this sandbox didn't push that", floor, u.branch())
		}
	}
	touched, err := p.Policy.checkPaths(ctx, g, u)
	if errors.Is(err, errTooManyChanges) {
		touched, err = u.objection(RuleTooLarge, "%v", err), nil
	}
	return append(objections, touched...), err
}
