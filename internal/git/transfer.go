package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"foundry/internal/progress"
	"foundry/internal/timing"
)

// Transfer is how git talks to a remote.
type Transfer struct {
	// Silence ends an attempt during which git has reported nothing for this long, however much there is to fetch.
	// Zero leaves only the limit of 12 hours.
	Silence time.Duration
	// Prompt lets git and ssh ask for passwords on the terminal.
	Prompt bool
	Report progress.Reporter
	// Stderr, if not nil, also gets git's stderr.
	Stderr io.Writer
}

const (
	// Attempts is how often a transfer is usually tried.
	Attempts     = 3
	firstBackoff = 400 * time.Millisecond
	// transferTimeout ends an attempt with a remote that trickles for ever.
	transferTimeout = 12 * time.Hour
)

var errSilent = errors.New("the remote went silent")

// Fetch copies refspecs from location into g, and deletes the refs that location no longer has.
func (t Transfer) Fetch(ctx context.Context, g Repo, location string, refspecs ...string) error {
	// Only a fetch that keeps its pack reports progress while a large object arrives.
	keeping := g.WithConfig("fetch.unpackLimit=1", "fetch.pruneTags=false", "fetch.writeCommitGraph=false")
	args := []string{
		"fetch", "--progress", "--prune", "--no-tags", "--update-shallow", "--no-recurse-submodules",
		"--no-write-fetch-head", "--", location,
	}
	if _, err := t.Run(ctx, keeping, Attempts, append(args, refspecs...)...); err != nil {
		return err
	}
	return JoinPacks(ctx, Repo{Dir: g.Dir})
}

// Run runs git, and returns its output. If the network fails, it tries up to attempts times in all.
func (t Transfer) Run(ctx context.Context, g Repo, attempts int, args ...string) (string, error) {
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, 3*backoff {
		out, err := t.attempt(ctx, g, args)
		if attempt == attempts || !IsTransient(err) {
			return out, err
		}
		t.Report.Step("Trying again in %s: %v", backoff, err)
		if err := timing.Sleep(ctx, backoff); err != nil {
			return "", err
		}
	}
}

func (t Transfer) attempt(ctx context.Context, g Repo, args []string) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ctx, stop := withTimeout(ctx, transferTimeout, args[0])
	defer stop()
	heard := writerFunc(func([]byte) {})
	if t.Silence > 0 {
		silent := fmt.Errorf("git %s: %w for %s", args[0], errSilent, t.Silence)
		watchdog := time.AfterFunc(t.Silence, func() { cancel(silent) })
		defer watchdog.Stop()
		heard = func([]byte) { watchdog.Reset(t.Silence) }
	}
	stderr := io.MultiWriter(heard, writerFunc(func(chunk []byte) { t.Report.Detail(string(chunk)) }))
	if t.Stderr != nil {
		stderr = io.MultiWriter(stderr, t.Stderr)
	}
	g.Terminal = t.Prompt
	var out strings.Builder
	err := capOutput(ctx, &out, LargestOutput, args[0], func(ctx context.Context, stdout io.Writer) error {
		return runOnHost(ctx, g, nil, io.MultiWriter(stdout, heard), stderr, args)
	})
	return out.String(), err
}

// IsTransient tells a network's failure from a remote's answer. Git exits with 128 for both, so its words, in the C
// locale, are all there is to go by.
func IsTransient(err error) bool {
	return errors.Is(err, errSilent) || !IsDenied(err) && Said(err,
		"could not resolve", "temporary failure in name resolution", "failed to connect", "couldn't connect",
		"connection refused", "connection reset", "connection closed", "timed out", "network is unreachable",
		"no route to host", "early eof", "unexpected disconnect", "hung up unexpectedly", "empty reply",
		"transfer closed", "recv failure", "send failure", "rpc failed", "non-properly terminated",
		"returned error: 5", "returned error: 429", "returned error: 408")
}

// IsDenied reports whether the remote wants a login, or has refused the one it got.
func IsDenied(err error) bool {
	return Said(err,
		"authentication failed", "permission denied", "could not read username", "could not read password",
		"host key verification failed", "returned error: 401", "returned error: 403", "http 401", "http 403")
}
