package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"foundry/internal/audit"
	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// activeSince reports whether the sandbox was used, reached out or changed a file after moment.
func activeSince(ctx context.Context, box *record.Sandbox, moment time.Time) (bool, error) {
	if record.ModifiedAfter(box.LastUsed(), box.Path(audit.FileName)).After(moment) {
		return true, nil
	}
	errFound := errors.New("found")
	for _, dir := range []string{box.Checkout().Dir(), box.Path("guest")} {
		err := safefs.WalkReadable(ctx, dir, func(entry safefs.Entry) error {
			// A time in the future is no sign of life, or it would keep a sandbox for ever.
			changed := entry.Info.ModTime()
			return fault.OnlyIf(changed.After(moment) && !changed.After(time.Now()), errFound)
		})
		if err != nil {
			return errors.Is(err, errFound), fault.OnlyIf(!errors.Is(err, errFound), err)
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
func busy(ctx context.Context, box *record.Sandbox) (string, error) {
	lock, free, err := state.TryAcquire(box.Host.Home.Lock("use", box.Name))
	if err != nil || !free {
		return "it is attached, or running a command", err
	}
	if err := lock.Unlock(); err != nil || box.ID == "" {
		return "", err
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	program := &capture.Head{Limit: 200}
	// foundry's own look at the files is no sign of life.
	err = box.WithLock(ctx, record.InspectLock, func() error {
		_, err := Check(ctx, box, box.Container(), program, busyScript)
		return err
	})
	if errors.Is(err, record.ErrNoAnswer) {
		return fmt.Sprintf("it did not say within %s what it is running", record.CheckTimeout), nil
	}
	if err != nil || len(program.Bytes()) == 0 {
		return "", fault.OnlyIf(!errors.Is(err, backend.ErrNotRunning), err)
	}
	return "it is busy running " + strings.TrimSpace(string(program.Bytes())), nil
}
