package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"foundry/internal/capture"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/worktree"
)

// sandboxChecks holds what its earlier checks of one sandbox have found, for the later ones.
type sandboxChecks struct {
	box     *record.Sandbox
	running bool
}

func (s *sandboxChecks) probes() []probe {
	whenRunning := func(check func(context.Context) Check) func(context.Context) Check {
		return func(ctx context.Context) Check {
			if !s.running {
				return skipped("needs a running container")
			}
			return check(ctx)
		}
	}
	return []probe{
		{"state", s.state}, {"container", s.container},
		{"gateway", whenRunning(s.gateway)}, {"relay", whenRunning(s.relay)},
		{"mounts", whenRunning(s.mounts)}, {"storage", whenRunning(s.storage)}, {"sync", whenRunning(s.sync)},
	}
}

// byStarting is a failure that Start repairs.
func (s *sandboxChecks) byStarting(err error) Check {
	return failed(err, fmt.Sprintf("`foundry doctor --fix %s` repairs it", s.box.Name)).
		repairedBy(func(ctx context.Context) error { return sandbox.Start(ctx, s.box) })
}

func (s *sandboxChecks) state(context.Context) Check {
	if s.box.Damage != nil {
		return failed(s.box.Damage, "`foundry destroy` saves its work").
			repairedBy(func(ctx context.Context) error { return sandbox.Repair(ctx, s.box) })
	}
	return ok("format %d", s.box.Version)
}

func (s *sandboxChecks) container(ctx context.Context) Check {
	if s.box.Damage != nil {
		return skipped("needs the state")
	}
	container, err := sandbox.ContainerState(ctx, s.box)
	s.running = container.Running && !container.Paused && s.box.CheckFolders() == nil
	if s.running {
		return ok("%s is running", s.box.Container())
	}
	info := status.Describe(ctx, s.box)
	switch {
	case err != nil:
		return failed(err, "start Docker")
	case (info.Status == record.Unknown || s.box.CheckFolders() != nil) && len(info.Problems) > 0:
		return failed(errors.New(info.Problems[0].Message), info.Problems[0].Hint)
	case len(info.Problems) > 0:
		return s.byStarting(errors.New(info.Problems[0].Message))
	case s.box.Stopped:
		return warned("you have stopped it", "`foundry start "+s.box.Name+"` starts it")
	}
	return s.byStarting(errors.New("it has ended, though nobody stopped the sandbox"))
}

func (s *sandboxChecks) gateway(ctx context.Context) Check {
	if err := sandbox.Rejoin(ctx, s.box); err != nil {
		return s.byStarting(err)
	}
	status, err := gatewayd.ReadStatus(ctx, s.box.Path())
	if err != nil {
		return s.byStarting(err)
	}
	return ok("pid %d", status.PID)
}

func (s *sandboxChecks) relay(ctx context.Context) Check {
	_, err := gatewayd.Ready(ctx, s.box.Path())
	if errors.Is(err, gatewayd.ErrNotRunning) {
		return skipped("needs the gateway")
	}
	if err != nil {
		return s.byStarting(err)
	}
	return ok("connected")
}

func (s *sandboxChecks) mounts(ctx context.Context) Check {
	err := s.box.Checkout().CheckGitFile()
	for _, mount := range s.box.Settings.Mounts {
		err = errors.Join(err, mount.Recheck())
	}
	if err == nil {
		var code int
		if _, code, err = runGit(ctx, s.box, "cat-file", "-e", s.box.Base); err == nil && code != 0 {
			err = errors.New("git can't read the repository")
		}
	}
	if err != nil {
		fix := fmt.Sprintf("`foundry doctor --fix %s` restarts it, which mounts everything afresh", s.box.Name)
		return failed(err, fix).repairedBy(s.restart)
	}
	if s.box.InVolumes() {
		return ok("the volumes of the workspace and its git directory")
	}
	return ok("the worktree, its git directory and %d of your own", len(s.box.Settings.Mounts))
}

func (s *sandboxChecks) restart(ctx context.Context) error {
	if err := sandbox.Stop(ctx, s.box, 5*time.Second); err != nil {
		return err
	}
	return sandbox.Start(ctx, s.box)
}

func (s *sandboxChecks) storage(ctx context.Context) Check {
	client := sandbox.Guest(s.box)
	err := client.Inspector().CheckWritable(ctx, hostpath.Workspace, worktree.GuestGitDir, hostpath.GuestHome, "/tmp")
	return ok("the workspace, git directory, home and /tmp can be written").
		unless(errors.Join(err, client.Close()), "free some space, or give the folder back its write permission")
}

func (s *sandboxChecks) sync(ctx context.Context) Check {
	sides, err := sandbox.Sync(ctx, s.box)
	if err != nil {
		return failed(err, "`git fsck` inside may say what is wrong; the sandbox's own commits are safe")
	}
	if sides.State != worktree.InSync {
		return warned(sides.Reason, "finish that, or move one side with `git reset`")
	}
	return ok("both sides are at %.10s", sides.Host)
}

// runGit runs the sandbox's git with no proxy, and returns what it complained of, in English.
func runGit(ctx context.Context, box *record.Sandbox, args ...string) (said string, code int, err error) {
	ctx, cancel := record.AnswerWithin(ctx, box, time.Minute)
	defer cancel()
	stderr := &capture.Head{Limit: 4 << 10}
	cmd := guest.Command{Args: args, Env: []string{"LC_ALL=C"}, Stderr: stderr}
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		cmd.Unset = append(cmd.Unset, name, strings.ToUpper(name))
	}
	inside := sandbox.OpenGit(box)
	code, err = inside.Run(ctx, cmd)
	return strings.TrimSpace(string(stderr.Bytes())), code, errors.Join(err, inside.Close())
}
