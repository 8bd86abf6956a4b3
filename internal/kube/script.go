package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
)

// The scripts run in the init image, which has no guest yet. So they use only what any busybox has.
const (
	// initScript takes how many seconds to wait, a umask, and the folders to make. It writes its id last.
	// Its own folders lose the bit that the claim's top has, and that every folder below would inherit.
	initScript = `set -e; trap 'exit 0' USR1; trap 'exit 1' TERM; limit=$1; umask "$2"; shift 2; mkdir -p "$@"
chmod g-s "$@" 2>/dev/null || :
umask 0; cd ` + filesDir + `; : >>` + hostsFile + `; echo $$ >pid; sleep "$limit" & wait; exit 1`
	awaitInitScript = `set -e; until [ -s ` + filesDir + `/pid ]; do sleep 0.1; done; `
	releaseScript   = `read -r pid <` + filesDir + `/pid; kill -USR1 "$pid"`
	// idleScript keeps the relay's container alive.
	idleScript = `trap 'exit 0' TERM; while :; do sleep 86400 & wait; done`
)

// script is safe to repeat.
type script struct {
	text string
	args []string
	// input, if set, writes its stdin, and may take inputTimeout.
	input func(io.Writer) error
}

const inputTimeout = time.Hour

var errDropped = errors.New("the stream was dropped")

// runner runs foundry's own scripts and programs in pods.
type runner struct{ api *apiClient }

// run runs a script in a container of the init image, and again if its stream is dropped.
func (r runner) run(ctx context.Context, pod, container string, s script) (err error) {
	for range mostFailures {
		if err = r.runOnce(ctx, pod, container, s); !errors.Is(err, errDropped) {
			break
		}
	}
	return err
}

func (r runner) runOnce(ctx context.Context, pod, container string, s script) error {
	limit := callTimeout
	if s.input != nil {
		limit = inputTimeout
	}
	ctx, cancel := bounded(ctx, limit)
	defer cancel()
	// The library takes a stream that has just ended for a success, so the script says when it is done.
	const done = "done\n"
	args := append([]string{"sh", "-c", awaitInitScript + s.text + "; echo " + done, "sh"}, s.args...)
	complaint, said := &capture.Head{Limit: 4 << 10}, &capture.Head{Limit: 4 << 10}
	program, err := r.api.exec(ctx, pod, container, args, complaint)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, program.cancel)()
	written := make(chan error, 1)
	go func() {
		to := &watchedWriter{Writer: program}
		var err error
		if s.input != nil {
			err = s.input(to)
		}
		// If the stream has failed, the other side says why.
		written <- errors.Join(fault.OnlyIf(!to.failed, err), program.stdin.Close())
	}()
	_, broken := io.Copy(said, program)
	<-program.ended
	switch err := <-written; {
	case err != nil || string(said.Bytes()) == done:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case broken == nil && program.err != nil:
		const failed = "prepare the pod %s: %w%s"
		return fault.New(backend.CodeRefused, failed, pod, program.err, capture.Quote(string(complaint.Bytes()))).
			Hint(initImageHint)
	}
	dropped := fmt.Errorf("%w: %w", errDropped, cmp.Or(broken, io.ErrUnexpectedEOF))
	return fault.New(fault.Engine, "prepare the pod %s: %w", pod, dropped).Hint("check your network, and try again")
}

type watchedWriter struct {
	io.Writer
	failed bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.failed = w.failed || err != nil
	return n, err
}
