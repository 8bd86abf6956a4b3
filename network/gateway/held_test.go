package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestADenyClosesWhatIsOpen(t *testing.T) {
	r := newRig(t, "tunnel.test", "GET opened.test")
	endless := func(w http.ResponseWriter, req *http.Request) {
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	}
	r.serve("tunnel.test", endless)
	r.serve("opened.test", endless)
	r.start()
	r.client.Timeout = 0
	for _, host := range []string{"tunnel.test", "opened.test"} {
		response, err := r.client.Get("https://" + host)
		check(t, err)
		check(t, r.SetRules(nil, rules(host)))
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Error("a cut reply looks whole")
		}
		check(t, response.Body.Close())
		has(t, r.get("https://"+host), "denied by the rule")
	}
}

func TestARequestWaitsForAWatcher(t *testing.T) {
	r := newRig(t)
	r.config.Settings.Deny = rules("never.test")
	yes, no := r.serve("yes.test", nil), r.serve("no.test", nil)
	r.start()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	questions, answers := make(chan string, 16), make(chan string)
	go func() {
		answers <- fmt.Sprint(r.Held.Watch(ctx, func(asked []string) error {
			if len(asked) > 0 {
				questions <- asked[0]
			}
			return nil
		}))
	}()
	eventually(t, "a watcher", r.Held.watched)
	ask := func(host string) {
		go func() { answers <- r.get("https://" + host) }()
		equal(t, <-questions, host)
	}

	has(t, r.get("https://never.test"), "denied by the rule")
	must(r.resolver("udp").LookupHost(ctx, "yes.test."))
	ask("yes.test")
	yes.saw(t, 0)
	check(t, r.SetRules(rules("yes.test", "never.test"), nil))
	equal(t, <-answers, "200 OK hello")
	has(t, r.get("https://never.test"), "denied by the rule")

	ask("no.test")
	r.Held.Refuse("no.test")
	has(t, <-answers, "not allowed")
	ask("no.test")
	leave()
	has(t, <-answers+<-answers, "not allowed", "<nil>")
	no.saw(t, 0)

	latest := r.Refusals()[0]
	equal(t, fmt.Sprint(latest.Rule, " ", latest.Count), "no.test 2")
	has(t, r.send(http.MethodPost, "http://foundry.internal/v1/reload", "{}"), "404")
}

// watch makes requests wait until the test ends.
func (r *rig) watch() {
	go func() { check(r.t, r.Held.Watch(r.t.Context(), func([]string) error { return nil })) }()
	eventually(r.t, "a watcher", r.Held.watched)
}

// hold sends a request, and returns once it waits for rule.
func (r *rig) hold(address, rule string) <-chan string {
	reply := make(chan string, 1)
	client := r.clientVia("http")
	go func() { reply <- (&rig{client: client}).get(address) }()
	eventually(r.t, "a request for "+rule, func() bool { return slices.Contains(r.Held.Rules(), rule) })
	return reply
}

func TestOnceLetsOnlyTheHeldRequestsThrough(t *testing.T) {
	r := newRig(t)
	r.config.Settings.Deny = rules("GET opened.test/private")
	local := r.serve("local.test:80", nil)
	sites := map[string]*site{
		"https://tunnel.test":     r.serve("tunnel.test", nil),
		"https://opened.test":     r.serve("opened.test", nil),
		"http://plain.test":       r.serve("plain.test:80", nil),
		"http://" + local.address: local,
	}
	r.start()
	r.watch()
	other := r.hold("https://other.test", "other.test")
	for address, server := range sites {
		_, rule, _ := strings.Cut(address, "://")
		reply := r.hold(address, rule)
		server.saw(t, 0)
		equal(t, r.Held.AllowOnce(rules(rule)[0]), true)
		equal(t, <-reply, "200 OK hello")
		equal(t, r.Held.AllowOnce(rules(rule)[0]), false)

		reply = r.hold(address, rule)
		r.Held.Refuse(rule)
		has(t, <-reply, "not allowed")
		server.saw(t, 1)
	}
	denied := r.hold("https://opened.test/private", "opened.test")
	r.Held.AllowOnce(rules("opened.test")[0])
	has(t, <-denied, "denied by the rule")
	equal(t, fmt.Sprint(r.Held.Rules()), "[other.test]")
	r.Held.Refuse("other.test")
	has(t, <-other, "not allowed")
}

func TestASandboxCanWaitForOnlySoManyHosts(t *testing.T) {
	r := newRig(t)
	r.start()
	r.watch()
	for i := range MaxHeld {
		must(fmt.Fprintf(r.dial(), "CONNECT n%d.test:443 HTTP/1.1\r\nHost: proxy\r\n\r\n", i))
	}
	eventually(t, "a full queue", func() bool { return len(r.Held.Rules()) == MaxHeld })
	has(t, r.get("http://more.test"), "not allowed")
	r.Held.Refuse("n0.test")
	reply := r.hold("http://more.test", "more.test")
	r.Held.Refuse("more.test")
	has(t, <-reply, "not allowed")
}
