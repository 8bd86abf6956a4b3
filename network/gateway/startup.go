package gateway

import (
	"crypto/tls"
	"net/http"
	"slices"
	"strings"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/relay"
)

// startUpCalls are the paths, by host, that agents fetch as they open, and that no harmless setting stops. Nobody is
// asked about those requests. The hosts serve other things too, so the gateway must read a request to tell.
var startUpCalls = map[network.Target][]string{
	{Host: "downloads.claude.ai", Port: 443}: {"/model-catalog"},
	{Host: "raw.githubusercontent.com", Port: 443}: {
		"/anthropics/claude-code/refs/heads/main/CHANGELOG.md", "/openai/codex/main/announcement_tip.toml",
	},
}

// reasonStartUp is the reason in the audit event of an agent's own call that no rule allows.
const reasonStartUp = "agent_start_up"

// openUnlisted serves a connection to a host of startUpCalls that no rule allows. Each request is then decided on.
func (s *session) openUnlisted(c *client, target network.Target, event audit.Event) {
	c.target, c.unlisted = target, true
	secure := tls.Server(c, s.gateway.tls)
	c.limitGreeting()
	if secure.HandshakeContext(withClient(s.ctx, c)) != nil {
		// A client that doesn't trust the gateway gets no further, and the user must still learn what it needs.
		s.recorder.record(event, s.hosts.refusal(target, network.Decision{Verdict: network.Unlisted}))
		relay.Hangup(c)
		return
	}
	c.clearDeadline()
	s.web.give(secure)
}

// failCurl breaks off a refusal that curl has been sent in place of a refused tunnel. Otherwise `curl -o FILE URL`
// would succeed, with the refusal for a download. Other clients would hide the reason of an answer that is broken off.
func failCurl(w http.ResponseWriter, r *http.Request) {
	if !clientOf(r.Context()).unlisted || !strings.HasPrefix(r.UserAgent(), "curl/") {
		return
	}
	if http.NewResponseController(w).Flush() == nil {
		panic(http.ErrAbortHandler)
	}
}

func isStartUpCall(r *http.Request, target network.Target) bool {
	return r.Method == http.MethodGet && slices.ContainsFunc(startUpCalls[target], func(path string) bool {
		return network.Within(path, r.URL.EscapedPath())
	})
}

// refuseQuietly refuses a start-up call. It goes into the audit log, and not among the refusals that ask for a rule.
func (r *recorder) refuseQuietly(w http.ResponseWriter, event audit.Event) {
	refused := forbidden(reasonStartUp, "no rule allows this start-up call, which the agent can do without")
	event.Denied, event.Reason, event.Detail = true, refused.reason, refused.message
	r.log(event)
	refused.write(w)
}
