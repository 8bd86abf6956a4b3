// Package fileops is the work on a sandbox's folders that has to be done where they lie: by foundry itself in shared
// folders, and by the guest in volumes. It runs no program, and knows nothing of mirrors, containers or records. The
// guest is compiled with it, so it may import only snapshot, gitindex and safefs. It is not an API.
package fileops

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed *.go
var Source embed.FS

// Guest is a connection to a program that calls Serve. Nothing that it answers is trusted.
type Guest interface {
	// FileOp sends the inputs one after the other, and copies the operation's output, and then its result.
	FileOp(ctx context.Context, name string, inputs []Input, output, result io.Writer) error
	Close() error
}

// Input writes one stream that an operation reads.
type Input func(io.Writer) error

// Dialer leads to the folders. It is nil where they lie on this machine.
type Dialer func() Guest

// With calls use with a guest for Op.Do, and closes that afterwards.
func (dial Dialer) With(use func(Guest) error) error {
	if dial == nil {
		return use(nil)
	}
	guest := dial()
	return errors.Join(use(guest), guest.Close())
}

// Op is an operation. The paths in its request are those of the place where it runs.
type Op[In, Out any] struct {
	name string
	run  func(context.Context, In) (Out, error)
	// A guest gets that long to answer, with at most that many bytes.
	timeout time.Duration
	largest int64
}

const (
	// lookTimeout bounds what only looks at names and small files, and workTimeout what may read or write all.
	lookTimeout = 2 * time.Minute
	workTimeout = time.Hour

	smallResult = 8 << 20
	largeResult = 256 << 20
)

// Do has the guest run the operation, or with a nil guest runs it here.
func (op Op[In, Out]) Do(ctx context.Context, guest Guest, in In) (Out, error) {
	if guest == nil {
		return op.run(ctx, in)
	}
	late := fmt.Errorf("the sandbox's files gave no answer within %s", op.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, op.timeout, late)
	defer cancel()
	return call[Out](ctx, guest, op.name, in, nil, Capped(io.Discard, 0), op.largest)
}

// Once is Do over a connection of its own.
func (op Op[In, Out]) Once(ctx context.Context, dial Dialer, in In) (out Out, err error) {
	err = dial.With(func(guest Guest) error {
		out, err = op.Do(ctx, guest, in)
		return err
	})
	return out, err
}

// Transfer is an operation that also reads or writes streams. Only a guest runs it.
type Transfer[In, Out any] struct {
	name string
	run  func(ctx context.Context, in In, next func() io.Reader, output io.Writer) (Out, error)
}

// Do has the guest run the transfer. The caller caps output, which is nil if there is to be none.
func (t Transfer[In, Out]) Do(ctx context.Context, guest Guest, in In, output io.Writer, inputs ...Input) (Out, error) {
	if output == nil {
		output = Capped(io.Discard, 0)
	}
	return call[Out](ctx, guest, t.name, in, inputs, output, smallResult)
}

func call[Out, In any](
	ctx context.Context, guest Guest, name string, in In, inputs []Input, output io.Writer, largest int64,
) (out Out, err error) {
	request := func(to io.Writer) error { return json.NewEncoder(to).Encode(in) }
	var result bytes.Buffer
	if err := guest.FileOp(ctx, name, slices.Insert(inputs, 0, request), output, Capped(&result, largest)); err != nil {
		return out, err
	}
	if err := json.Unmarshal(result.Bytes(), &out); err != nil {
		return out, fmt.Errorf("read the guest's answer: %w", err)
	}
	return out, nil
}

// Capped returns a writer that fails once it is given more than limit bytes.
func Capped(to io.Writer, limit int64) io.Writer { return &capped{to: to, limit: limit} }

type capped struct {
	to             io.Writer
	written, limit int64
}

func (c *capped) Write(data []byte) (int, error) {
	if c.written += int64(len(data)); c.written > c.limit {
		return 0, fmt.Errorf("the sandbox sends more than the limit of %d MiB", c.limit>>20)
	}
	return c.to.Write(data)
}

// None is the result of an operation that has none.
type None struct{}

type server func(ctx context.Context, next func() io.Reader, output io.Writer) ([]byte, error)

func (op Op[In, Out]) server() (string, server) {
	run := func(ctx context.Context, in In, _ func() io.Reader, _ io.Writer) (Out, error) { return op.run(ctx, in) }
	return Transfer[In, Out]{op.name, run}.server()
}

func (t Transfer[In, Out]) server() (string, server) {
	return t.name, func(ctx context.Context, next func() io.Reader, output io.Writer) ([]byte, error) {
		var in In
		request, err := io.ReadAll(next())
		if err == nil {
			err = json.Unmarshal(request, &in)
		}
		if err != nil {
			return nil, err
		}
		out, err := t.run(ctx, in, next, output)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
}

// Serve is the other end of Guest.FileOp, and returns the result. Each call of next gives the next input.
func Serve(ctx context.Context, name string, next func() io.Reader, output io.Writer) ([]byte, error) {
	for _, op := range []interface{ server() (string, server) }{
		Fingerprint, ReadRefs, ReadIndex, Survey, Unsaved, Sizes, ReadFiles, WriteFiles, ReplaceText, Clear,
		PlanReset, ApplyReset, Copy, SyncDisk, Save, Unpack, SendFile,
	} {
		if own, serve := op.server(); own == name {
			return serve(ctx, next, output)
		}
	}
	return nil, fmt.Errorf("the guest has no operation %q", name)
}
