package confine

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/confine/files"
	"foundry/internal/confine/jail"
	"foundry/internal/confine/job"
	"foundry/internal/fault"
	"foundry/internal/hostprogram"
	"foundry/internal/run"
	"foundry/network"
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
	sockets := l.options.UnixSockets
	if sockets == jail.OwnSockets && !jail.CanCloseHostSockets() {
		return outcome, fault.New(CodeUnavailable, "this kernel can't tell the command's unix sockets from the host's").
			Hint("that takes Linux 7.1 with Landlock. With --unix-sockets all, %s", allSocketsCost)
	}
	filter, err := jail.Filter(sockets)
	if err != nil {
		return outcome, fault.New(CodeUnavailable, "%w", err).Hint("use a sandbox instead: foundry new")
	}
	whole, temp := jail.PrivateTemp(l.layout, "/tmp", l.neededPaths(), l.namedPaths())
	links := temp.LinkOptions(whole, l.tempCaches())
	wrapper := func(layout files.Layout) job.Wrapper {
		options := jail.Bubblewrap(layout, temp, l.Dir, job.ExtraDescriptor)
		args := slices.Concat([]string{bwrap}, options, links, []string{"--", l.binary, job.Argument})
		if sockets == jail.OwnSockets {
			args = append(args, job.OwnSocketsArgument)
		}
		return job.Wrapper{Args: args, Extra: filter, Relay: true}
	}
	if steps, rest := jail.SplitLayout(whole); len(steps) > 0 {
		quick := wrapper(rest)
		quick.Args = slices.Concat([]string{l.binary, jail.PremountArgument}, steps, []string{"--"}, quick.Args)
		quick.Attributes = jail.PremountAttributes()
		// An old kernel, or one that gives namespaces only to bubblewrap, leaves all the mounts to that.
		var began bool
		outcome, began, err = l.runUnder(ctx, quick, temp.Dir)
		if began || ctx.Err() != nil || errors.Is(err, errFilesChanged) {
			return outcome, err
		}
	}
	outcome, _, err = l.runUnder(ctx, wrapper(whole), temp.Dir)
	return outcome, err
}

// neededPaths are those that a private /tmp must not cover, beside the writable ones.
func (l launch) neededPaths() []string {
	paths := append(files.RepositoryPaths(l.Dir), l.Dir, string(l.home))
	for _, pattern := range slices.Concat(l.rules.AllowRead, l.rules.AllowWrite) {
		paths = append(paths, pattern.Path)
	}
	return paths
}

// namedPaths are those that the command is likely to look for, such as the script in `sh /tmp/try.sh`.
func (l launch) namedPaths() []string {
	paths := append(filepath.SplitList(os.Getenv("PATH")), os.Getenv("HOME"))
	for _, arg := range l.Args {
		_, value, _ := strings.Cut(arg, "=")
		paths = append(paths, arg, value)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "/tmp/") })
}

// runUnder reports whether the confinement was set up, so that the command may have begun.
func (l launch) runUnder(
	ctx context.Context, wrapper job.Wrapper, temp string,
) (outcome run.Result, began bool, err error) {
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
	forwards, err := l.forward(g, l.options.Ports)
	if err != nil {
		return outcome, true, errors.Join(err, started.End())
	}
	var ports jail.PortWatch
	l.enter(started, &ports)
	outcome.ExitCode, err = l.runCommand(ctx, started, g, bound.Proxy, temp)
	err = errors.Join(err, forwards.close(), started.End())
	unserved, watchErr := ports.Stop()
	for _, port := range unserved {
		// Where the host has no server either, the command would have failed without foundry too.
		if jail.Listens(port) {
			g.RecordMissed(network.Target{Host: "localhost", Port: port})
		}
	}
	return outcome, true, errors.Join(err, watchErr)
}

// enter adds to the confinement what bubblewrap can't. The command is no less confined without it.
func (l launch) enter(started *job.Job, ports *jail.PortWatch) {
	warn := func(what string, err error) {
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			l.report.Warn("%s: %v", what, err)
		}
	}
	warn("the confinement's namespaces", started.WithNamespaces(func(network, mounts jail.Namespace) {
		warn("refused ports of localhost won't be listed", ports.Start(network))
		for _, link := range l.layout.Links {
			warn(link.Path+" stays read-only", jail.MountLink(mounts, link))
		}
	}))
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
		"mount table", "mount flags", "read-only file system", "race condition"):
		return fault.New(CodeUnavailable, "%w, so the command was not run: %w", errFilesChanged, setup).
			Hint("another program keeps making and removing such files; try again, or run in a smaller folder")
	}
	return failure.Hint("bubblewrap needs user namespaces. " +
		"On Ubuntu, load AppArmor's profile bwrap-userns-restrict from the package apparmor-profiles; " +
		"elsewhere, check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone; " +
		"a container must allow them too. `foundry new` needs none")
}
