package confine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/confine/jail"
	"foundry/internal/confine/job"
	"foundry/internal/fault"
	"foundry/internal/pipeline"
)

// run confines the attempt with bubblewrap. The supervisor inside is the relay too.
func (l launch) run(ctx context.Context) (outcome pipeline.Outcome, err error) {
	bwrap, err := l.findBubblewrap()
	if err != nil {
		return outcome, err
	}
	filter, err := jail.Filter()
	if err != nil {
		return outcome, fault.New(CodeUnavailable, "%w", err).Hint("use a sandbox instead: foundry new")
	}
	args := slices.Concat([]string{bwrap}, jail.Bubblewrap(l.layout, l.Dir, job.ExtraDescriptor), []string{"--", l.binary, job.Argument})
	started, err := job.Start(job.Wrapper{Args: args, Extra: filter, Relay: true}, "/", l.streams())
	if err != nil {
		return outcome, fault.New(CodeUnavailable, "start bubblewrap: %w", err).Hint(installHint)
	}
	d, err := l.door()
	if err != nil {
		return outcome, errors.Join(err, started.End(), started.Relay.Close())
	}
	proxy, stop, err := d.serve(ctx, started.Relay)
	if err != nil {
		ended := started.End()
		if setup, ok := errors.AsType[*job.SetupError](ended); ok && ctx.Err() == nil {
			return outcome, fault.New(CodeUnavailable, "bubblewrap can't confine the command, so it was not run: %w", setup).Hint("%s", remedy(setup.Said))
		}
		return outcome, errors.Join(err, ended)
	}
	defer stop()
	outcome.ExitCode, err = l.command(ctx, started, d, proxy, jail.TempDir)
	return outcome, errors.Join(err, started.End())
}

const installHint = "install it: `sudo apt install bubblewrap`, or dnf, pacman or apk with the same name"

// findBubblewrap passes over a bwrap that a confined command could have put on the PATH.
func (l launch) findBubblewrap() (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program := filepath.Join(dir, "bwrap")
		if info, err := os.Stat(program); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 && !l.couldWrite(dir) {
			return program, nil
		}
	}
	return "", fault.New(CodeUnavailable, "bubblewrap (bwrap) is not on the PATH, so the command was not run").Hint(installHint)
}

func remedy(said string) string {
	switch {
	case strings.Contains(said, "Unknown option"):
		return "upgrade bubblewrap"
	case strings.Contains(said, "chdir"):
		return "the current folder is hidden by deny_read; add it to filesystem.allow_read"
	}
	return "bubblewrap needs user namespaces. On Ubuntu, load AppArmor's profile bwrap-userns-restrict from the package apparmor-profiles; " +
		"elsewhere, check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone; " +
		"a container must allow them too. `foundry new` needs none"
}
