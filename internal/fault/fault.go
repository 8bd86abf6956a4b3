// Package fault describes failures for people and for scripts: a stable code,
// a message that names the cause, and a hint that names the way out.
// It prints nothing, and imports nothing of foundry's.
package fault

import (
	"errors"
	"fmt"
)

// Code is the "code" of a JSON error. Scripts match on it, so a released code
// keeps its meaning. A package may declare codes of its own.
type Code string

// The codes that several packages share.
const (
	Failed      Code = "failed"
	Usage       Code = "usage"
	Interrupted Code = "interrupted"
	NotFound    Code = "not_found"
	Exists      Code = "already_exists"
	Refused     Code = "refused"
	Config      Code = "invalid_config"
	Credential  Code = "credential_unavailable"
	Engine      Code = "engine_unavailable"
	Git         Code = "git_failed"
	Gateway     Code = "gateway_failed"
)

// Error is a failure with a code and, usually, a hint.
type Error struct {
	code  Code
	cause error
	hint  string
	by    Refuser
}

// New formats a failure as fmt.Errorf does, %w included.
func New(code Code, format string, args ...any) *Error {
	return &Error{code: code, cause: fmt.Errorf(format, args...)}
}

// Hint returns a copy of e that tells the user what to do next.
func (e *Error) Hint(format string, args ...any) *Error {
	return &Error{code: e.code, cause: e.cause, hint: fmt.Sprintf(format, args...), by: e.by}
}

func (e *Error) Error() string { return e.cause.Error() }

func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns the outermost code in err, or Failed.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.code
	}
	return Failed
}

// HintOf returns the outermost hint in err, or "".
func HintOf(err error) string {
	for {
		e, ok := errors.AsType[*Error](err)
		if !ok {
			return ""
		}
		if e.hint != "" {
			return e.hint
		}
		err = e.cause
	}
}

// OnlyIf returns err if condition holds, and otherwise nil.
func OnlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}
