package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/network"
)

// reasonHeader carries a refusal's code, so that a client can tell it from a server's own.
const reasonHeader = "X-Foundry-Refusal"

// refusal is all that the sandbox and the audit log are told about something that was refused.
type refusal struct {
	status  int
	reason  string
	message string
	rule    string
	// suggestion is the rule that would allow it, if one could.
	suggestion string
	by         fault.Refuser
}

func (r *refusal) dueTo(by fault.Refuser) *refusal {
	r.by = by
	return r
}

func (r *refusal) Error() string { return r.message }

func forbidden(reason, format string, args ...any) *refusal {
	return &refusal{status: http.StatusForbidden, reason: reason, message: fmt.Sprintf(format, args...)}
}

func overLimit(reason, format string, args ...any) *refusal {
	return &refusal{status: http.StatusTooManyRequests, reason: reason, message: fmt.Sprintf(format, args...)}
}

func malformed(err error) *refusal { return forbidden("malformed", "%.300s", err.Error()) }

func (h *hostRules) refusal(target network.Target, decision network.Decision) *refusal {
	host := ruleFor(target)
	refused := forbidden(string(decision.Verdict), "the network mode of this sandbox doesn't reach %s", host)
	refused.rule = decision.Rule
	switch decision.Verdict {
	case network.Unlisted:
		refused.suggestion = host
		command := h.config.AllowCommand + " " + host
		refused.message = host + " is not allowed. To allow it, run on the host: " + command
	case network.Denied:
		refused.message = fmt.Sprintf("%s is denied by the rule %q", host, decision.Rule)
	case network.LocalAddress:
		refused.message = host + " leads to a loopback, link-local or private address. " +
			"To reach it, allow that address too"
	}
	return refused
}

// ruleFor returns the plainest rule that allows target.
func ruleFor(target network.Target) string {
	if target.Port == 80 {
		return authority(target, "http")
	}
	return authority(target, "https")
}

func (r *refusal) text() string {
	// The message may quote the sandbox or a server, and goes into a status line.
	return "foundry: " + strings.Map(func(c rune) rune {
		if c < ' ' || c > '~' {
			return '?'
		}
		return c
	}, r.message)
}

func (r *refusal) write(w http.ResponseWriter) {
	w.Header().Set(reasonHeader, r.reason)
	if r.reason != reasonGitHub {
		http.Error(w, r.text(), r.status)
		return
	}
	// gh shows a reason only in GitHub's own form. The text is ASCII, which Go and JSON quote alike.
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	fmt.Fprintf(w, "{\"message\":%q}\n", r.text())
}

// writeRaw answers a CONNECT. Clients drop the body of that answer, but many show its status line.
func (r *refusal) writeRaw(w io.Writer) error {
	body := r.text() + "\n"
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, Close: true,
		StatusCode: r.status, Status: strconv.Itoa(r.status) + " " + http.StatusText(r.status) + " (" + r.text() + ")",
		Header: http.Header{reasonHeader: {r.reason}, "Content-Type": {"text/plain; charset=utf-8"}},
		Body:   io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)),
	}
	// In one write, as a client may hang up once it has the first line.
	var whole strings.Builder
	if err := response.Write(&whole); err != nil {
		return err
	}
	_, err := io.WriteString(w, whole.String())
	return err
}

// refuse puts a refusal on record, and returns it for the client.
func (r *recorder) refuse(event audit.Event, refused *refusal) *refusal {
	r.record(event, refused)
	return refused
}

func (r *recorder) record(event audit.Event, refused *refusal) {
	event.Denied, event.Reason, event.Rule, event.Detail = true, refused.reason, refused.rule, refused.message
	r.recent.add(event.Host, refused)
	r.refusals.Add(1)
	r.changed()
	r.log(event)
}

// ReasonUnreachable is the reason in the audit event of an allowed host that gave no answer.
const ReasonUnreachable = "unreachable"

// fail turns the failure to reach target into what the client is told.
func (r *recorder) fail(event audit.Event, target network.Target, err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return r.refuse(event, refused)
	}
	failed := forbidden(ReasonUnreachable, "can't reach %s: %.300s", target, err.Error())
	failed.status = http.StatusBadGateway
	if !errors.Is(err, context.Canceled) {
		event.Reason, event.Detail = failed.reason, failed.message
		r.log(event)
	}
	return failed
}
