package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/worktree"
)

// patient is a sandbox under examination.
type patient struct {
	box     *record.Sandbox
	running bool
}

func (p *patient) probes() []probe {
	whenRunning := func(look func(context.Context) Check) func(context.Context) Check {
		return func(ctx context.Context) Check {
			if !p.running {
				return skipped("needs a running container")
			}
			return look(ctx)
		}
	}
	return []probe{
		{"state", p.state}, {"container", p.container}, {"gateway", whenRunning(p.gateway)}, {"relay", whenRunning(p.relay)},
		{"mounts", whenRunning(p.mounts)}, {"storage", whenRunning(p.storage)}, {"sync", whenRunning(p.sync)},
	}
}

// byStarting is a failure that Start repairs.
func (p *patient) byStarting(err error) Check {
	return failed(err, fmt.Sprintf("`foundry doctor --fix %s` repairs it", p.box.Name)).repairedBy(func(ctx context.Context) error { return sandbox.Start(ctx, p.box) })
}

func (p *patient) state(context.Context) Check {
	if p.box.Damage != nil {
		return failed(p.box.Damage, "`foundry destroy` saves its work").repairedBy(func(ctx context.Context) error { return sandbox.Repair(ctx, p.box) })
	}
	return ok("format %d", p.box.Version)
}

func (p *patient) container(ctx context.Context) Check {
	if p.box.Damage != nil {
		return skipped("needs the state")
	}
	condition, err := sandbox.ContainerState(ctx, p.box)
	p.running = condition.Running && !condition.Paused && p.box.CheckFolders() == nil
	if p.running {
		return ok("%s is running", p.box.Container())
	}
	info := status.Describe(ctx, p.box)
	switch {
	case err != nil:
		return failed(err, "start Docker")
	case (info.Status == record.Unknown || p.box.CheckFolders() != nil) && len(info.Problems) > 0:
		return failed(errors.New(info.Problems[0].Message), info.Problems[0].Hint)
	case len(info.Problems) > 0:
		return p.byStarting(errors.New(info.Problems[0].Message))
	case p.box.Stopped:
		return warned("you have stopped it", "`foundry start "+p.box.Name+"` starts it")
	}
	return p.byStarting(errors.New("it has ended, though nobody stopped the sandbox"))
}

func (p *patient) gateway(ctx context.Context) Check {
	status, err := gatewayd.ReadStatus(ctx, p.box.Path())
	if err != nil {
		return p.byStarting(err)
	}
	return ok("pid %d", status.PID)
}

func (p *patient) relay(ctx context.Context) Check {
	_, err := gatewayd.Ready(ctx, p.box.Path())
	if errors.Is(err, gatewayd.ErrNotRunning) {
		return skipped("needs the gateway")
	}
	if err != nil {
		return p.byStarting(err)
	}
	return ok("connected")
}

func (p *patient) mounts(ctx context.Context) Check {
	err := p.box.Checkout().CheckGitFile()
	for _, mount := range p.box.Settings.Mounts {
		err = errors.Join(err, mount.Recheck())
	}
	if err == nil {
		err = script(ctx, p.box, `cd /workspace && git rev-parse --git-dir >/dev/null && git cat-file -e "$1" ||
{ echo "git can't read the repository" >&2; exit 1; }`, p.box.Base)
	}
	if err != nil {
		return failed(err, fmt.Sprintf("`foundry doctor --fix %s` restarts it, which mounts everything afresh", p.box.Name)).repairedBy(p.restart)
	}
	return ok("the worktree, its git directory and %d of your own", len(p.box.Settings.Mounts))
}

func (p *patient) restart(ctx context.Context) error {
	if err := sandbox.Stop(ctx, p.box, 5*time.Second); err != nil {
		return err
	}
	return sandbox.Start(ctx, p.box)
}

func (p *patient) storage(ctx context.Context) Check {
	const write = `for dir in /workspace ` + worktree.GuestGitDir + ` "$HOME" /tmp; do
	file=$dir/.foundry-doctor-$$
	(echo x >"$file") 2>/dev/null || { rm -f "$file"; echo "$dir can't be written" >&2; exit 1; }
	rm -f "$file"
done`
	if err := script(ctx, p.box, write); err != nil {
		return failed(err, "free some space, or give the folder back its write permission")
	}
	return ok("the workspace, git directory, home and /tmp can be written")
}

func (p *patient) sync(ctx context.Context) Check {
	standing, err := sandbox.Sync(ctx, p.box)
	if err != nil {
		return failed(err, "`git fsck` inside may say what is wrong; the sandbox's own commits are safe")
	}
	if standing.State != worktree.InSync {
		return warned(standing.Reason, "finish that, or move one side with `git reset`")
	}
	return ok("both sides are at %.10s", standing.Host)
}

// script fails with just what the script said, if it said anything.
func script(ctx context.Context, box *record.Sandbox, text string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := sandbox.Script(ctx, box, nil, nil, text, args...)
	if failure, ran := errors.AsType[*sandbox.ScriptError](err); ran && failure.Stderr != "" {
		return errors.New(failure.Stderr)
	}
	return err
}
