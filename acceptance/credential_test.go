//go:build acceptance

package acceptance

import (
	"fmt"
	"net/http"
	"testing"
)

func TestBuiltInCredentialsReachOnlyTheirOwnHosts(t *testing.T) {
	w := newWorld(t)
	providers := []struct{ variable, host, header, scheme string }{
		{"ANTHROPIC_API_KEY", "api.anthropic.com", "X-Api-Key", ""},
		{"OPENAI_API_KEY", "api.openai.com", "Authorization", "Bearer "},
		{"GEMINI_API_KEY", "generativelanguage.googleapis.com", "X-Goog-Api-Key", ""},
		{"PAYMENTS_KEY", "api.payments.test", "Authorization", "Bearer "},
	}
	var hosts []string
	config := "credentials: [{env: PAYMENTS_KEY, hosts: [api.payments.test]}]\nnetwork:\n  connect_to:\n"
	for _, p := range providers {
		hosts = append(hosts, p.host)
		w.setenv(p.variable, "real-value-of-"+p.variable)
	}
	api := w.serveTLS(reply("ok"), hosts...)
	for _, host := range hosts {
		config += fmt.Sprintf("    %s: %q\n", host, api.addr())
	}
	w.configure("%s", config)
	repo := w.repo("app")
	box, second := w.create(repo), w.create(repo)

	for i, p := range providers {
		placeholder := w.sh(box.Name, "printenv "+p.variable)
		if placeholder == w.sh(second.Name, "printenv "+p.variable) {
			t.Errorf("two sandboxes share the placeholder of %s", p.variable)
		}
		send := func(host string) *http.Request {
			w.foundry("exec", box.Name, "--", "curl", "-fsS", "-H", p.header+": "+p.scheme+placeholder,
				"-H", "X-Note: "+placeholder, "https://"+host+"/")
			seen := api.requests()
			return seen[len(seen)-1]
		}
		own := send(p.host)
		w.equal("the auth header at "+p.host, own.Header.Get(p.header), p.scheme+"real-value-of-"+p.variable)
		w.equal("another header at "+p.host, own.Header.Get("X-Note"), placeholder)
		w.equal(p.variable+" at another host", send(hosts[(i+1)%len(hosts)]).Header.Get(p.header), p.scheme+placeholder)
	}
	w.wantSecretHidden(box, "PAYMENTS_KEY", "real-value-of-")
}

func TestRepliesStream(t *testing.T) {
	w := newWorld(t)
	heard := make(chan struct{})
	api := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintln(rw, "data: first")
		rw.(http.Flusher).Flush()
		select {
		case <-heard:
			fmt.Fprintln(rw, "data: last")
		case <-r.Context().Done():
		}
	}), "api.anthropic.com")
	w.configure("network: {connect_to: {api.anthropic.com: %q}}", api.addr())
	w.setenv("ANTHROPIC_API_KEY", "sk-ant-real-key-of-this-test")
	box := w.create(w.repo("app"))

	curl := w.start(w.command(w.bin, "exec", box.Name, "--", "curl", "-fsSN", "https://api.anthropic.com/v1/messages"))
	w.eventually("the first event", func() bool { return curl.stdout.String() == "data: first\n" })
	close(heard)
	w.equal("the stream", curl.wait().stdout, "data: first\ndata: last\n")
}
