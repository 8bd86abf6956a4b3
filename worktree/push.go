package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"time"

	"foundry/internal/fault"
	"foundry/internal/safefs"
)

// Pusher sends a sandbox's commits to one of its remotes.
type Pusher struct {
	Origin *Remote
	Policy PushPolicy
	// Branch is the one that the sandbox was made for.
	Branch string
}

// Push is what a sandbox's git asks for.
type Push struct {
	Updates []Update
	Atomic  bool
	Pack    io.Reader
	// Messages gets the lines that the remote prints.
	Messages io.Writer
}

// Outcome is the policy's objections or, if there are none, the remote's answer.
type Outcome struct {
	Objections []Objection
	// Rejected holds the remote's reason for each ref that it did not take.
	Rejected map[string]string
	// Unrecorded is what went wrong on the host once the remote had answered. The answer stands.
	Unrecorded error
	answered   bool
}

// keepAnswer turns an error that came after the remote's answer into a remark on that.
func (o *Outcome) keepAnswer(err error) error {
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
	if p.Origin.source.remote.Name != "" {
		name = "pushes-" + filepath.Base(p.Origin.dir) + ".json"
	}
	return filepath.Join(filepath.Dir(filepath.Dir(p.Origin.dir)), name)
}

// Receive checks a push and, if nothing in it is refused, sends it on. Its objects
// stay in quarantine until the remote has them. Only one call may run at a time.
func (p Pusher) Receive(ctx context.Context, push Push) (outcome Outcome, err error) {
	// Whatever the sandbox was shown earlier, the remote is judged as it is now.
	remote, book, err := p.look(ctx)
	if err != nil {
		return outcome, err
	}
	for _, u := range push.Updates {
		outcome.Objections = append(outcome.Objections, p.checkRef(u, remote, book)...)
	}
	if len(outcome.Objections) > 0 {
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
	if outcome.Objections, err = p.unpack(ctx, g, push); err != nil || len(outcome.Objections) > 0 {
		return outcome, err
	}
	for _, u := range push.Updates {
		objections, err := p.checkCommits(ctx, g, u, book)
		if err != nil {
			return outcome, err
		}
		outcome.Objections = append(outcome.Objections, objections...)
	}
	if len(outcome.Objections) > 0 {
		return outcome, nil
	}
	if err := p.uploadLargeFiles(ctx, g, push.Updates, p.Policy.MaxSize); errors.Is(err, errLargeFilesTooLarge) {
		return Outcome{Objections: p.Policy.tooLarge(push.Updates[0])}, nil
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

func (p Pusher) look(ctx context.Context) (remote Listing, book ledger, err error) {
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

func (p Pusher) checkRef(u Update, remote Listing, book ledger) []Objection {
	objections := p.Policy.checkRef(u, remote, u.branch() == p.Branch || book.Branches[u.branch()].Created)
	if len(objections) > 0 && p.Origin.source.IsOwnOrigin() && u.New != "" && u.Ref == heads+remote.Default {
		objections[0].Message = remote.Default + " is checked out in the repository that this sandbox was made from"
	}
	return objections
}

// stale rejects all of a push if a ref is no longer where the sandbox saw it.
func stale(updates []Update, remote Listing) map[string]string {
	rejected := map[string]string{}
	for _, moved := range updates {
		if remote.Refs[moved.Ref] != moved.Old {
			for _, u := range updates {
				rejected[u.Ref] = moved.branch() + " has just moved on the remote; fetch first"
			}
		}
	}
	return rejected
}

// quarantine returns a git that has an empty object folder of its own, and reads the copy's.
func (r *Remote) quarantine(name string, lenders ...string) (g git, objects string, err error) {
	objects = r.dir + "." + name
	if err := safefs.RemoveAll(objects); err != nil {
		return g, "", err
	}
	err = borrow(objects, append(lenders, filepath.Join(r.dir, "objects"))...)
	err = errors.Join(err, safefs.Dir(objects).MkdirAll("pack"))
	return r.copy().withEnv("GIT_OBJECT_DIRECTORY=" + objects), objects, err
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
func (p Pusher) unpack(ctx context.Context, g git, push Push) ([]Objection, error) {
	pack := &io.LimitedReader{R: push.Pack, N: math.MaxInt64}
	if p.Policy.MaxSize > 0 {
		pack.N = p.Policy.MaxSize + 1
	}
	err := g.pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict", "--fix-thin")
	if pack.N == 0 {
		return p.Policy.tooLarge(push.Updates[0]), nil
	}
	if _, fromGit := errors.AsType[*gitError](err); fromGit {
		return push.Updates[0].objection(RuleBadObjects, "its objects fail git's checks: %s", Explain(err)), nil
	}
	return nil, err
}

// checkCommits applies the rules on what an update replaces and what it brings.
func (p Pusher) checkCommits(ctx context.Context, g git, u Update, book ledger) (objections []Objection, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fault.New(fault.Refused, "the push could not be checked within %s", checkTimeout))
	defer cancel()
	if id, err := g.commit(ctx, u.New); err != nil || id != u.New {
		return u.objection(RuleBadObjects, "%.10s is not a commit that the push brings or the remote has", u.New), err
	}
	if floor := book.after(u).Floor; floor != "" {
		kept, err := g.holds(ctx, "merge-base", "--is-ancestor", floor, u.New)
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
