package gateway

import (
	"crypto/tls"
	"testing"

	"foundry/internal/audit"
)

func TestStartUpCallsAskForNothing(t *testing.T) {
	const host, tip = "raw.githubusercontent.com", "/openai/codex/main/announcement_tip.toml"
	r := newRig(t)
	site := r.serve(host, nil)
	r.start()

	has(t, r.get("https://"+host+tip), "403", "start-up call")
	equal(t, len(r.Refusals()), 0)
	equal(t, r.logged(func(e audit.Event) bool { return e.Denied && e.Reason == reasonStartUp && e.Path == tip }), true)

	has(t, r.get("https://"+host+tip+"/../../other/install.sh"), "403", host+" is not allowed")
	has(t, r.send("POST", "https://"+host+tip, "secret"), "403", host+" is not allowed")
	conn, _ := r.connectTo(host + ":443")
	if tls.Client(conn, &tls.Config{ServerName: host}).Handshake() == nil {
		t.Error("a client trusts the gateway without its CA")
	}
	eventually(t, "three refusals that ask for the host", func() bool {
		asked := r.Refusals()
		return len(asked) == 1 && asked[0].Rule == host && asked[0].Count == 3
	})
	site.saw(t, 0)

	check(t, r.SetRules(rules(host), nil))
	has(t, r.get("https://"+host+tip), "200")
	site.saw(t, 1)
}

func TestCurlFailsAtAHostOfStartUpCalls(t *testing.T) {
	const host = "raw.githubusercontent.com"
	r := newRig(t)
	site := r.serve(host, nil)
	r.start()
	for _, version := range []string{"--http1.1", "--http2"} {
		said := r.run("sh", "-c", "curl -sS "+version+" https://"+host+"/a/b/install.sh || echo it has failed")
		has(t, said, host+" is not allowed", "it has failed")
	}
	site.saw(t, 0)
}
