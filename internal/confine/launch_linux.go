package confine

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"

	"foundry/internal/confine/files"
	"foundry/internal/confine/jail"
	"foundry/internal/confine/job"
	"foundry/internal/fault"
	"foundry/internal/hostprogram"
	"foundry/internal/run"
)

// run confines the attempt with bubblewrap. The supervisor inside is the relay too.
func (l launch) run(ctx context.Context) (outcome run.Result, err error) {
	bwrap, err := hostprogram.LookPath("bwrap")
	if errors.Is(err, exec.ErrNotFound) {
		return outcome, fault.New(CodeUnavailable, "bubblewrap (bwrap) is not on the PATH, so the command was not run").
			Hint(installHint)
	} else if err != nil {
		return outcome, err
	}
	filter, err := jail.Filter()
	if err != nil {
		return outcome, fault.New(CodeUnavailable, "%w", err).Hint("use a sandbox instead: foundry new")
	}
	wrapper := func(layout files.Layout) job.Wrapper {
		options := jail.Bubblewrap(layout, l.Dir, job.ExtraDescriptor)
		args := slices.Concat([]string{bwrap}, options, []string{"--", l.binary, job.Argument})
		return job.Wrapper{Args: args, Extra: filter, Relay: true}
	}
	if steps, rest := jail.SplitLayout(l.layout); len(steps) > 0 {
		quick := wrapper(rest)
		quick.Args = slices.Concat([]string{l.binary, jail.PremountArgument}, steps, []string{"--"}, quick.Args)
		quick.Attributes = jail.PremountAttributes()
		// An old kernel, or one that gives namespaces only to bubblewrap, leaves all the mounts to that.
		var began bool
		if outcome, began, err = l.runUnder(ctx, quick); began || ctx.Err() != nil || errors.Is(err, errFilesChanged) {
			return outcome, err
		}
	}
	outcome, _, err = l.runUnder(ctx, wrapper(l.layout))
	return outcome, err
}

// runUnder reports whether the confinement was set up, so that the command may have begun.
func (l launch) runUnder(ctx context.Context, wrapper job.Wrapper) (outcome run.Result, began bool, err error) {
	started, err := job.Start(wrapper, "/", l.streams())
	if err != nil {
		return outcome, false, fault.New(CodeUnavailable, "start bubblewrap: %w", err).Hint(installHint)
	}
	g, err := l.gateway()
	if err != nil {
		return outcome, false, errors.Join(err, started.End(), started.Relay.Close())
	}
	bound, stop, err := g.Start(ctx, started.Relay)
	if err != nil {
		ended := started.End()
		if setup, ok := errors.AsType[*job.SetupError](ended); ok && ctx.Err() == nil {
			return outcome, false, explainSetup(setup)
		}
		return outcome, false, errors.Join(err, ended)
	}
	defer stop()
	outcome.ExitCode, err = l.runCommand(ctx, started, g, bound.Proxy, jail.TempDir)
	return outcome, true, errors.Join(err, started.End())
}

const installHint = "install it: `sudo apt install bubblewrap`, or dnf, pacman or apk with the same name"

// explainSetup picks a hint by bubblewrap's message, as it has no exit codes for the causes.
func explainSetup(setup *job.SetupError) error {
	said := strings.ToLower(setup.Said)
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(said, word) })
	}
	failure := fault.New(CodeUnavailable, "bubblewrap can't confine the command, so it was not run: %w", setup)
	switch {
	case says("unknown option"):
		return failure.Hint("upgrade bubblewrap")
	case says("chdir"):
		return failure.Hint("the current folder is hidden by deny_read; add it to filesystem.allow_read")
	case says("no such file", "not a directory", "is a directory",
		"mount table", "read-only file system", "race condition"):
		return fault.New(CodeUnavailable, "%w, so the command was not run: %w", errFilesChanged, setup).
			Hint("another program keeps making and removing such files; try again, or run in a smaller folder")
	}
	return failure.Hint("bubblewrap needs user namespaces. " +
		"On Ubuntu, load AppArmor's profile bwrap-userns-restrict from the package apparmor-profiles; " +
		"elsewhere, check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone; " +
		"a container must allow them too. `foundry new` needs none")
}
