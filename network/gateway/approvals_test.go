package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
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
		answers <- fmt.Sprint(r.Watch(ctx, func(asked []string) error {
			if len(asked) > 0 {
				questions <- asked[0]
			}
			return nil
		}))
	}()
	eventually(t, "a watcher", r.desk.watched)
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
	r.Dismiss("no.test")
	has(t, <-answers, "not allowed")
	ask("no.test")
	leave()
	has(t, <-answers+<-answers, "not allowed", "<nil>")
	no.saw(t, 0)

	latest := r.Refusals()[0]
	equal(t, fmt.Sprint(latest.Rule, " ", latest.Count), "no.test 2")
	has(t, r.send(http.MethodPost, "http://foundry.internal/v1/reload", "{}"), "404")
}
