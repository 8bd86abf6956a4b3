// Package pullrequest opens pull requests on GitHub through the user's own gh. It never sees their token, and gives gh
// no repository to look into, nor any text of a sandbox's but as JSON. It is not an API.
package pullrequest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"foundry/internal/fault"
	"foundry/internal/hostprogram"
)

// CodeFailed is the code of a pull request that gh couldn't find or open.
const CodeFailed fault.Code = "pull_request_failed"

const (
	publicHost = "github.com"
	timeout    = time.Minute
)

// errNotFound is GitHub's answer for what doesn't exist, and for what the user may not see.
var errNotFound = errors.New("GitHub says that it doesn't exist")

func runGh(ctx context.Context, stdin io.Reader, args ...string) (hostprogram.Output, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fault.New(CodeFailed, "gh gave no answer within %s", timeout))
	defer cancel()
	env := append(os.Environ(), "GH_FORCE_TTY=", "CLICOLOR_FORCE=", "GH_DEBUG=0", "GH_NO_UPDATE_NOTIFIER=1")
	output, err := hostprogram.Run(ctx, env, stdin, "gh", args...)
	if errors.Is(err, exec.ErrNotFound) {
		err = fault.New(CodeFailed, "--pr needs gh, GitHub's command: %w", err).
			Hint("install it from https://cli.github.com and run `gh auth login`, or push without --pr")
	}
	return output, err
}

// checkKnown keeps gh from taking any server for GitHub Enterprise, and sending it the token for that.
func checkKnown(ctx context.Context, host string) error {
	if host == publicHost {
		return nil
	}
	_, err := runGh(ctx, nil, "auth", "status", "--hostname="+host)
	if _, refused := errors.AsType[*exec.ExitError](err); refused {
		return fault.New(CodeFailed, "the origin is on %s, which is not GitHub, or gh is not logged in there", host).
			Hint("push without --pr; for GitHub Enterprise, run `gh auth login --hostname %s`", host)
	}
	return err
}

// get reads from GitHub's REST API.
func get[Answer any](ctx context.Context, host, path string) (Answer, error) {
	return call[Answer](ctx, nil, host, path)
}

func post[Answer, Body any](ctx context.Context, host, path string, body Body) (answer Answer, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return call[Answer](ctx, bytes.NewReader(data), host, path, "--method=POST", "--input=-")
}

func call[Answer any](ctx context.Context, body io.Reader, host, path string, flags ...string) (a Answer, err error) {
	const exitLoggedOut = 4
	output, err := runGh(ctx, body, append([]string{"api", path, "--hostname=" + host}, flags...)...)
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch said := strings.TrimSpace(string(output.Stderr)); {
	case err == nil:
		if err := json.Unmarshal(output.Stdout, &a); err != nil {
			return a, fault.New(CodeFailed, "read gh's answer: %w", err)
		}
	case !failed:
	case exit.ExitCode() == exitLoggedOut, strings.Contains(said, "HTTP 401"):
		err = fault.New(fault.Credential, "gh is not logged in to %s, or its login has expired", host).
			Hint("run `gh auth login --hostname %s`", host)
	case strings.Contains(said, "HTTP 404"):
		err = errNotFound
	default:
		err = fault.New(CodeFailed, "%s%s", cmp.Or(said, "gh: "+err.Error()), reasons(output.Stdout))
	}
	return a, err
}

// reasons returns what GitHub adds to a bare "Validation Failed".
func reasons(answer []byte) (text string) {
	var failure struct {
		Errors []struct{ Message, Field, Code string }
	}
	if json.Unmarshal(answer, &failure) != nil {
		return ""
	}
	for _, e := range failure.Errors {
		text += "; " + cmp.Or(e.Message, fmt.Sprintf("its %s is %s", e.Field, e.Code))
	}
	return text
}
