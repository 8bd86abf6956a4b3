// Package transfer copies files between the host and a sandbox that exists, by way of its guest. What comes out is
// hostile, and may leave nothing on the host that runs by itself or leads elsewhere. It is not an API.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/state"
)

// Request is one copy, in either direction.
type Request struct {
	// Host is absolute, and Inside is as the user has spelled it. Both keep a last "/" or "/.".
	Host, Inside string
	// Dangerous lifts the guard on the host's path.
	Dangerous bool
}

// Result is a copy that is done. Its JSON is a contract.
type Result struct {
	Name string `json:"name"`
	// Skipped is what was left out of a copy to the host.
	Skipped []Skipped `json:"skipped"`
}

// In copies a file or a folder of the host into a sandbox, which it starts if needed.
func In(ctx context.Context, box *record.Sandbox, r Request) (Result, error) {
	result := Result{Name: box.Name, Skipped: []Skipped{}}
	source, err := filepath.EvalSymlinks(r.Host)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return result, fault.New(fault.NotFound, "the source %q does not exist", r.Host)
	} else if err != nil {
		return result, err
	}
	err = r.guard(box, func(guard *hostpath.Guard, shared sharedFolders) error {
		return cmp.Or(guard.Check(source), shared.check(source))
	})
	if err != nil {
		return result, err
	}
	inside, name := hostpath.GuestPath(r.Inside), filepath.Base(r.Host)
	if name == ".." {
		name = "."
	}
	// A folder can't replace that file, but a file could.
	for _, target := range []string{inside, path.Join(inside, name)} {
		if state.Within(strings.ToLower(target), hostpath.Workspace+"/.git") {
			return result, fault.New(fault.Refused, "can't copy to %q: the sandbox needs its own .git", target).
				Hint("choose another target")
		}
	}
	if strings.HasSuffix(r.Inside, "/") {
		inside += "/"
	}
	to := guest.Destination{Path: []byte(inside), Name: []byte(name)}
	err = withGuest(ctx, box, func(client *guest.Client) error {
		return client.CopyIn(ctx, to, func(stream io.Writer) error { return guest.Pack(stream, source) })
	})
	return result, explain(err, "copy "+r.Host+" into "+box.Name)
}

// Out copies a file or a folder of a sandbox, which it starts if needed, to the host.
func Out(ctx context.Context, box *record.Sandbox, r Request) (Result, error) {
	source, sifted := hostpath.GuestPath(r.Inside), &sieve{skipped: []Skipped{}}
	to := guest.Destination{Path: []byte(r.Host), Name: []byte(path.Base(source))}
	if last := path.Base(r.Inside); last == "." || last == ".." || source == "/" {
		to.Name = []byte(".")
	}
	rules := guest.Rules{Keep: sifted.keep}
	err := r.guard(box, func(guard *hostpath.Guard, shared sharedFolders) error {
		rules.Merge = func(dir string) error { return cmp.Or(refuseGitDir(dir), shared.check(dir)) }
		return cmp.Or(checkTarget(guard, to.Target()), shared.check(to.Target()))
	})
	if err != nil {
		return Result{}, err
	}
	err = withGuest(ctx, box, func(client *guest.Client) error {
		return client.CopyOut(ctx, source, func(stream io.Reader) error {
			return guest.Unpack(stream, to, rules)
		})
	})
	if errors.Is(err, guest.ErrNotFound) {
		return Result{}, fault.New(fault.NotFound, "%s has no file or folder %s", box.Name, source).
			Hint("a relative path starts at %s, and ~ is the sandbox's home", hostpath.Workspace)
	}
	return Result{box.Name, sifted.skipped}, explain(err, "copy "+source+" out of "+box.Name)
}

// guard has check look at the host's side of the copy, unless the user has accepted the danger.
func (r Request) guard(box *record.Sandbox, check func(*hostpath.Guard, sharedFolders) error) error {
	if r.Dangerous {
		return nil
	}
	cfg, err := box.Host.UserConfig()
	if err != nil {
		return err
	}
	guard, err := plan.NewGuard(box, cfg)
	if err != nil {
		return err
	}
	shared, err := findSharedFolders(box.Host)
	if err != nil {
		return err
	}
	return cmp.Or(shared.check(r.Host), check(guard, shared))
}

func withGuest(ctx context.Context, box *record.Sandbox, use func(*guest.Client) error) error {
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return err
	}
	release, err := box.MarkInUse(ctx)
	if err != nil {
		return err
	}
	client := sandbox.Guest(box)
	return errors.Join(use(client), client.Close(), release())
}

func explain(err error, doing string) error {
	if errors.Is(err, guest.ErrTooLarge) {
		return fault.New(fault.Refused, "can't %s: %w", doing, err).Hint("copy it in parts, or mount a folder")
	} else if err != nil {
		return fmt.Errorf("can't %s: %w", doing, err)
	}
	return nil
}
