package git

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// hostError is a command that ran on the host and failed.
type hostError struct {
	verb   string
	stderr string
	cause  error
}

func (e *hostError) Unwrap() error { return e.cause }

func (e *hostError) Error() string {
	var lines []string
	// Git's advice on locks is long enough to push out the line that names the file.
	said, _, _ := strings.Cut(e.stderr, "\nAnother git process seems")
	for line := range strings.FieldsFuncSeq(said, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "fatal: "))
		if line != "" && !strings.Contains(line, "% (") && !strings.HasPrefix(line, "hint:") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		lines = []string{e.cause.Error()}
	}
	return "git " + e.verb + ": " + strings.Join(lines[max(0, len(lines)-5):], "; ")
}

// ExitCode returns the code with which git exited, or 0 if err is not about that.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if exit, ok := errors.AsType[*guestError](err); ok {
		return exit.code
	}
	return 0
}

// Failed reports whether git itself failed, as opposed to running out of time or not being reached.
func Failed(err error) bool {
	_, onHost := errors.AsType[*hostError](err)
	return onHost || ExitCode(err) != 0
}

// Said reports whether git failed on the host with one of phrases, which are in lower case, in its stderr.
func Said(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*hostError](err)
	if !ok {
		return false
	}
	said := strings.ToLower(failure.stderr)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

// Explain words a failure of the user's git for a sandbox to read. It leaves out the logins in URLs, and whatever a
// credential helper or a trace has printed.
func Explain(err error) string {
	text := err.Error()
	if failure, ok := errors.AsType[*hostError](err); ok {
		own := regexp.MustCompile(`(?im)^(?:(?:fatal|error|remote|ssh|batch response|error downloading object): |` +
			`host key verification failed|\S+: permission denied \().*`)
		lines := own.FindAllString(strings.ReplaceAll(failure.stderr, "\r", "\n"), -1)
		text = (&hostError{failure.verb, strings.Join(lines, "\n"), failure.cause}).Error()
	}
	return regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(text, "://")
}
