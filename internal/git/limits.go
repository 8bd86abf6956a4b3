package git

import (
	"context"
	"io"
	"strconv"
	"time"

	"foundry/internal/fault"
)

const (
	// gitTimeout leaves time to check out or repack a very large repository.
	gitTimeout = 30 * time.Minute
	// LargestGitOutput holds the listing of about a million files.
	LargestGitOutput = 128 << 20
	LargestGitStderr = 64 << 10
	MostGitMemory    = 2 << 30
)

// BigFiles has git stream a larger file and take it for binary, where it would load it to compare or compress.
const BigFiles = "core.bigFileThreshold=128m"

// limitsMemory reports whether a call gets MostGitMemory. Those in foundry's own
// repositories do, since any may read what a sandbox sent. The exceptions copy a
// source's whole history, and need memory in proportion to it.
func (g Repo) limitsMemory(verb string) bool {
	return !g.AsUser && verb != "fetch" && verb != "repack" && verb != "upload-pack"
}

func (g Repo) withLessMemory() Repo {
	// Each thread has a cache of its own.
	return g.WithConfig(BigFiles, "pack.threads=4").WithEnv("GIT_ALLOC_LIMIT=" + strconv.FormatInt(MostGitMemory, 10))
}

// capOutput returns a writer that passes on up to LargestGitOutput, and a context that ends there.
func capOutput(ctx context.Context, to io.Writer, verb string) (context.Context, io.Writer, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &cappedOutput{to: to, verb: verb, cancel: cancel}, func() { cancel(nil) }
}

type cappedOutput struct {
	to      io.Writer
	verb    string
	written int
	cancel  context.CancelCauseFunc
}

func (c *cappedOutput) Write(chunk []byte) (int, error) {
	if c.written += len(chunk); c.written > LargestGitOutput {
		err := fault.New(fault.Git, "git %s printed more than the limit of %d MiB", c.verb, LargestGitOutput>>20)
		c.cancel(err)
		return 0, err
	}
	return c.to.Write(chunk)
}

// tail keeps the end of git's stderr, where it says what went wrong.
type tail []byte

func (t *tail) Write(chunk []byte) (int, error) {
	*t = append(*t, chunk...)
	*t = (*t)[max(0, len(*t)-LargestGitStderr):]
	return len(chunk), nil
}
