// Package parse reads text, YAML, JSON and env files that a repository may have
// written, within one set of limits. It opens no file, and its errors leave
// naming the file to the caller.
package parse

import (
	"context"
	"fmt"
	"time"

	"foundry/internal/fault"
)

const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 1 << 20
	// MaxDepth is how deep lists and mappings may nest.
	MaxDepth = 64
	// MaxValues bounds what aliases, variables and references to other files multiply into.
	MaxValues = 100_000
	// MaxExpanded is the same bound in bytes.
	MaxExpanded = 8 << 20
	// Timeout bounds the work that those limits leave slow.
	Timeout = 30 * time.Second
)

// Size is an amount of expanded content.
type Size struct{ Values, Bytes int }

// Add adds other to s.
func (s *Size) Add(other Size) {
	s.Values += other.Values
	s.Bytes += other.Bytes
}

// Budget counts what a file, and all that it refers to, expands to. The zero Budget has nothing spent.
type Budget struct{ spent Size }

// Spend counts size, and returns Err.
func (b *Budget) Spend(size Size) error {
	b.spent.Add(size)
	return b.Err()
}

// Err is not nil once a limit is passed.
func (b *Budget) Err() error {
	const hint = "each use of an alias, a variable or another service counts in full, so repeat less"
	switch {
	case b.spent.Values > MaxValues:
		return fault.New(fault.Config, "it expands to more than %d values", MaxValues).Hint(hint)
	case b.spent.Bytes > MaxExpanded:
		return fault.New(fault.Config, "it expands to more than %d MiB", MaxExpanded>>20).Hint(hint)
	}
	return nil
}

// LineError is a fault at one line of a file.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

func tooDeep(line int, otherwise string) error {
	return &LineError{line, fault.New(fault.Config, "it is nested more than %d levels deep%s", MaxDepth, otherwise).
		Hint("nest fewer lists and mappings in each other")}
}

// Run returns what read does, or an error as soon as ctx ends or Timeout has
// passed. Since libraries heed no context, read may go on for a while after
// that, and must guard whatever it shares with the caller.
func Run[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	slow := fault.New(fault.Config, "reading it takes more than %s", Timeout).Hint("make it smaller or simpler")
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, slow)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := read(ctx)
		done <- result{value, err}
	}()
	select {
	case got := <-done:
		return got.value, got.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

const (
	// MaxAlternatives bounds the patterns that one glob's braces stand for, each of which a match may try.
	MaxAlternatives = 1024
	// MaxPatterns is how many patterns a .dockerignore may have.
	MaxPatterns = 4096
)

// CheckGlob refuses a glob whose braces would make matching slow.
func CheckGlob(glob string) error {
	// Each open brace has the count of its finished alternatives, and that of the current one.
	type group struct{ finished, current int }
	open := []group{{current: 1}}
	for i := 0; i < len(glob); i++ {
		switch last := &open[len(open)-1]; {
		case glob[i] == '\\':
			i++
		case glob[i] == '[':
			for i++; i < len(glob) && glob[i] != ']'; i++ {
				if glob[i] == '\\' {
					i++
				}
			}
		case glob[i] == '{':
			open = append(open, group{current: 1})
		case glob[i] == ',' && len(open) > 1:
			*last = group{last.finished + last.current, 1}
		case glob[i] == '}' && len(open) > 1:
			open = open[:len(open)-1]
			open[len(open)-1].current *= last.finished + last.current
		}
		if last := open[len(open)-1]; last.finished+last.current > MaxAlternatives || len(open) > MaxDepth {
			return fmt.Errorf("the braces in %.60q make more than %d alternatives, or nest too deep",
				glob, MaxAlternatives)
		}
	}
	return nil
}
