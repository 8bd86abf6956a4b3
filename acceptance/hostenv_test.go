//go:build acceptance

package acceptance

import (
	"encoding/base64"
	"fmt"
	"testing"
)

// serveSSHAgent starts an ssh agent with one key, and returns its socket.
func (w *world) serveSSHAgent(name string) string {
	socket := w.path(name + ".sock")
	w.must("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", w.path(name))
	w.start(w.command("ssh-agent", "-D", "-a", socket))
	w.eventually("the ssh agent", func() bool {
		return w.with("SSH_AUTH_SOCK", socket).run("ssh-add", w.path(name)).code == 0
	})
	return socket
}

func TestARestartedGatewayKeepsItsProxyCAAndSSHAgent(t *testing.T) {
	w := newWorld(t)
	const password = "the-proxys-password"
	office, cafe := w.serve(reply("office")), w.serve(reply("cafe"))
	w.serveHosts(reply("trusted"), "credentials: [{env: KEY, hosts: [api.test]}]", "api.test")
	w.setenv("KEY", "the-real-key")
	login := "http://me:" + password + "@" + office.addr()
	first := w.with("http_proxy", login).with("SSH_AUTH_SOCK", w.serveSSHAgent("first-key"))
	box := first.create(w.repo("app"), "--with-ssh", "--allow", "site.test")
	const look = `curl -s http://site.test; echo; curl -s https://api.test; echo; ssh-add -l | cut -d' ' -f3`
	w.equal("at first", w.sh(box.Name, look), "office\ntrusted\nfirst-key")

	other := w.with("http_proxy", "http://"+cafe.addr()).with("SSH_AUTH_SOCK", w.serveSSHAgent("second-key")).
		with("SSL_CERT_FILE", w.write("other.pem", newCertAuthority(t).pem))
	w.foundry("stop", box.Name, "--grace", "0s")
	w.contains("a start without the proxy's login", other.try("start", box.Name).stderr, "http_proxy", office.addr())
	w.equal("the state", w.status(box.Name).Status, "degraded")
	other.with("HTTPS_PROXY", login).foundry("start", box.Name)
	w.equal("revived from elsewhere", other.sh(box.Name, look), "office\ntrusted\nfirst-key")
	basic := base64.StdEncoding.EncodeToString([]byte("me:" + password))
	w.equal("the login at the proxy", office.last(w).Header.Get("Proxy-Authorization"), "Basic "+basic)
	w.equal("the requests to the caller's proxy", fmt.Sprint(len(cafe.requests())), "0")
	w.wantSecretHidden(w.status(box.Name), "KEY", password)

	refresh := other.with("SSL_CERT_FILE", "").try("refresh-credentials", box.Name)
	w.contains("refresh-credentials", refresh.stderr, "http_proxy")
	w.equal("after a refresh", w.sh(box.Name, look), "cafe\ntrusted\nsecond-key")
}
