package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"foundry/compose"
	"foundry/internal/audit"
	"foundry/internal/safefs"
	"foundry/state"
)

// touch records that the user has used the sandbox just now.
func (b *Sandbox) touch() error {
	err := safefs.In(b.Path(), func(root *safefs.Root) error {
		err := root.SetModTime(activityFile, time.Now())
		if errors.Is(err, fs.ErrNotExist) {
			err = root.WriteFile(activityFile, nil, 0o600)
		}
		return onlyIf(!errors.Is(err, fs.ErrExist), err) // another command has just made it
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // destroyed meanwhile
	}
	return err
}

// use marks the sandbox as attached or running a command, until release.
func (b *Sandbox) use(ctx context.Context) (release func() error, err error) {
	lock, err := state.AcquireShared(ctx, b.manager.Home.Lock("use", b.Name), nil)
	if err != nil {
		return nil, err
	}
	if err := b.touch(); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return func() error { return errors.Join(b.touch(), lock.Unlock()) }, nil
}

// LastUsed is when the user last made, started, attached to or ran a command in the sandbox.
func (b *Sandbox) LastUsed() time.Time { return later(b.CreatedAt, b.Path(activityFile)) }

func later(moment time.Time, path string) time.Time {
	if info, err := safefs.Dir(filepath.Dir(path)).Lstat(filepath.Base(path)); err == nil && info.ModTime().After(moment) {
		return info.ModTime().UTC()
	}
	return moment
}

// activeSince reports whether the sandbox was used, reached out or changed a file after moment.
func (b *Sandbox) activeSince(ctx context.Context, moment time.Time) (bool, error) {
	if later(b.LastUsed(), b.Path(audit.FileName)).After(moment) {
		return true, nil
	}
	errFound := errors.New("found")
	for _, dir := range []string{b.Checkout().Dir(), b.Path("guest")} {
		err := safefs.WalkReadable(ctx, dir, func(entry safefs.Entry) error {
			// A time in the future is no sign of life, or it would keep a sandbox for ever.
			changed := entry.Info.ModTime()
			return onlyIf(changed.After(moment) && !changed.After(time.Now()), errFound)
		})
		if err != nil {
			return errors.Is(err, errFound), onlyIf(!errors.Is(err, errFound), err)
		}
	}
	return false, nil
}

// busyScript names a process of the agent's, other than the container's main
// one, tmux and shells that wait at their prompt.
const busyScript = `plumbing=
for dir in /proc/[0-9]*; do
	pid=${dir#/proc/}
	[ "$pid" != 1 ] && [ "$pid" != $$ ] && kill -0 "$pid" 2>/dev/null || continue
	line=$(tr '\0' ' ' <"$dir/cmdline" 2>/dev/null) || continue
	case $line in
	'' | *'sh -c set -- /workspace/'*'read -r _ ' | tmux* | 'sh ' | 'bash ' | -sh\  | -bash\  | /*/sh\  | /*/bash\ ) ;;
	'sh '* | /*/'sh -c PATH='* | 'cat ') plumbing=${line%% *} ;;
	*) echo "${line%% *}"; exit ;;
	esac
done
[ -z "$plumbing" ] || echo "$plumbing"`

// busy says what the sandbox is doing, or "" if nothing.
func (b *Sandbox) busy(ctx context.Context) (string, error) {
	lock, free, err := state.TryAcquire(b.manager.Home.Lock("use", b.Name))
	if err != nil || !free {
		return "it is attached, or running a command", err
	}
	if err := lock.Unlock(); err != nil || b.ID == "" {
		return "", err
	}
	ctx, cancel := b.answerWithin(ctx, checkTimeout)
	defer cancel()
	program := &Capture{Limit: 200}
	// foundry's own look at the files is no sign of life.
	err = b.holding(ctx, lookLock, func() error {
		_, err := b.check(ctx, b.Container(), program, busyScript)
		return err
	})
	if errors.Is(err, errNoAnswer) {
		return fmt.Sprintf("it did not say within %s what it is running", checkTimeout), nil
	}
	if err != nil || len(program.Bytes()) == 0 {
		return "", onlyIf(!compose.IsNotRunning(err), err)
	}
	return "it is busy running " + strings.TrimSpace(string(program.Bytes())), nil
}
