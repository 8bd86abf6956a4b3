package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/progress"
)

// Transfer is how git talks to a remote.
type Transfer struct {
	// Silence ends an attempt during which git has reported nothing for this
	// long, however much there is to fetch. Zero leaves only transferTimeout.
	Silence time.Duration
	// Prompt lets git and ssh ask for passwords on the terminal.
	Prompt bool
	Report progress.Reporter
	// Echo, if not nil, also gets git's stderr.
	Echo io.Writer
}

const (
	TransferAttempts = 3
	firstBackoff     = 400 * time.Millisecond
	// transferTimeout ends an attempt with a remote that trickles for ever.
	transferTimeout = 12 * time.Hour
)

var ErrSilent = errors.New("the remote went silent")

// Retry runs git until it succeeds, or fails in a way that waiting can't mend.
func (t Transfer) Retry(ctx context.Context, g Repo, attempts int, args ...string) (string, error) {
	backoff := firstBackoff
	for attempt := 1; ; attempt++ {
		out, err := t.Once(ctx, g, args...)
		if attempt == attempts || !IsTransient(err) {
			return out, err
		}
		t.Report.Step("Trying again in %s: %v", backoff, err)
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(backoff):
		}
		backoff *= 3
	}
}

func (t Transfer) Once(ctx context.Context, g Repo, args ...string) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	late := fault.New(fault.Git, "git %s did not finish within %s", args[0], transferTimeout)
	ctx, stop := context.WithTimeoutCause(ctx, transferTimeout, late)
	defer stop()
	heard := func() {}
	if t.Silence > 0 {
		watchdog := time.AfterFunc(t.Silence, func() { cancel(fmt.Errorf("git %s: %w for %s", args[0], ErrSilent, t.Silence)) })
		defer watchdog.Stop()
		heard = func() { watchdog.Reset(t.Silence) }
	}
	var out strings.Builder
	ctx, capped, release := capOutput(ctx, &out, args[0])
	defer release()
	stdout := io.MultiWriter(capped, Listener(func([]byte) { heard() }))
	var stderr io.Writer = Listener(func(chunk []byte) {
		heard()
		t.Report.Detail(string(chunk))
	})
	if t.Echo != nil {
		stderr = io.MultiWriter(stderr, t.Echo)
	}
	g.Terminal = t.Prompt
	err := g.execute(ctx, nil, stdout, stderr, args...)
	return out.String(), err
}

type Listener func([]byte)

func (l Listener) Write(chunk []byte) (int, error) {
	l(chunk)
	return len(chunk), nil
}

// IsTransient tells a network's failure from a remote's answer. Git exits with
// 128 for both, so its words, in the C locale, are all there is to go by.
func IsTransient(err error) bool {
	if errors.Is(err, ErrSilent) {
		return true
	}
	return !IsDenied(err) && GitSaid(err,
		"could not resolve", "temporary failure in name resolution", "failed to connect", "couldn't connect",
		"connection refused", "connection reset", "connection closed", "timed out", "network is unreachable",
		"no route to host", "early eof", "unexpected disconnect", "hung up unexpectedly", "empty reply",
		"transfer closed", "recv failure", "send failure", "rpc failed", "non-properly terminated",
		"returned error: 5", "returned error: 429", "returned error: 408")
}

func IsDenied(err error) bool {
	return GitSaid(err,
		"authentication failed", "permission denied", "could not read username", "could not read password",
		"host key verification failed", "returned error: 401", "returned error: 403", "http 401", "http 403")
}

func GitSaid(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	said := strings.ToLower(failure.Stderr)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}
