package gateway

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"foundry/internal/audit"
	"foundry/network/relay"
)

func TestCurlGetsThroughByProxyAndSOCKS(t *testing.T) {
	r := newRig(t, "plain.test", "tunnel.test")
	r.grant("opened.test")
	r.serve("plain.test:80", nil)
	r.serve("tunnel.test", nil)
	opened, other := r.serve("opened.test", nil), r.serve("other.test", nil)
	r.start()
	for _, proxy := range []string{"http://", "socks5h://"} {
		for _, address := range []string{"http://plain.test", "https://tunnel.test", "https://OPENED.test."} {
			equal(t, r.run("curl", "-sS", "-x", proxy+r.at.Proxy, "-H", "x-api-key: "+placeholder, address), "hello")
		}
		equal(t, opened.last().Header.Get("X-Api-Key"), realKey)
		has(t, r.run("curl", "-sS", "-x", proxy+r.at.Proxy, "https://other.test"), "exit status")
	}
	equal(t, r.run("curl", "-sS", "--proxytunnel", "http://plain.test"), "hello")
	has(t, r.run("curl", "-sS", "http://other.test"), "foundry allow SANDBOX other.test")
	has(t, r.run("curl", "-sS", RefusalsURL), "3 times", "other.test is not allowed")
	other.saw(t, 0)
}

func TestTLSIsOpenedOnlyWhereNeeded(t *testing.T) {
	r := newRig(t, "tunnel.test", "GET limited.test")
	r.grant("opened.test")
	r.serve("tunnel.test", nil)
	r.start()
	for host, opened := range map[string]bool{"tunnel.test": false, "limited.test": true, "opened.test": true} {
		conn, _ := r.connectTo(host + ":443")
		secure := tls.Client(conn, r.trust(host))
		check(t, secure.Handshake())
		issuer := secure.ConnectionState().PeerCertificates[0].Issuer.CommonName
		equal(t, issuer == must(r.config.CA.Leaf(host)).Leaf.Issuer.CommonName, opened)
	}
}

func TestConnectionsAreKeptAliveOnBothSides(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	api := r.serve("api.test", nil)
	r.start()
	equal(t, r.run("curl", "-sS", "--http1.1", "-w", "%{num_connects}", "https://api.test/[1-3]"), "hello1hello0hello0")
	equal(t, api.last().RemoteAddr, api.seen[0].RemoteAddr)
}

func (r *rig) resolver(network string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, r.at.DNS)
	}}
}

func TestProgramsThatIgnoreTheProxyGetThrough(t *testing.T) {
	r := newRig(t)
	db := r.serve("db.test", nil)
	r.config.Settings.Allow = rules("db.test:"+db.port(), "web.test")
	r.start()
	for _, network := range []string{"udp", "tcp"} {
		r.client = &http.Client{Transport: &http.Transport{
			DialContext: (&net.Dialer{Resolver: r.resolver(network)}).DialContext, TLSClientConfig: r.trust(""),
		}}
		equal(t, r.get("https://db.test.:"+db.port()), "200 OK hello")
		equal(t, fmt.Sprint(must(r.resolver(network).LookupHost(t.Context(), "web.test."))), "[127.77.0.1]")
		has(t, r.get("https://data.leak.test."), "no such host")
	}
	if !r.logged(func(e audit.Event) bool { return e.Kind == audit.DNS && e.Denied && e.Host == "data.leak.test" }) {
		t.Error("the refused query is not in the log")
	}
}

// Ports 80 and 443 need a container, so this reaches the shared address through the proxy.
func TestSharedAddressRoutesByServerNameAndHost(t *testing.T) {
	r := newRig(t, "web.test")
	r.grant("api.test")
	r.serve("web.test", nil)
	r.serve("web.test:80", nil)
	api, other := r.serve("api.test", nil), r.serve("other.test", nil)
	r.start()
	r.client = &http.Client{Transport: &http.Transport{
		TLSClientConfig: r.trust(""),
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			_, port, _ := strings.Cut(address, ":")
			conn, _ := r.connectTo("127.77.0.1:" + port)
			return conn, nil
		},
	}}
	for _, address := range []string{"https://web.test", "http://web.test", "https://api.test"} {
		equal(t, r.get(address, "Authorization", "Bearer "+placeholder), "200 OK hello")
	}
	equal(t, api.last().Header.Get("Authorization"), "Bearer "+realKey)
	has(t, r.get("https://other.test"), "403", "foundry allow")
	has(t, r.get("http://other.test"), "403", "foundry allow")
	other.saw(t, 0)
}

func TestEventsStreamBeforeTheReplyEnds(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	r.serve("api.test", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: one\n\n")
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	})
	r.start()
	response, err := r.client.Get("https://api.test")
	check(t, err)
	defer response.Body.Close()
	equal(t, must(bufio.NewReader(response.Body).ReadString('\n')), "data: one\n")
}

func TestHTTP2StreamsBothWaysWithTrailersAsGRPCDoes(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	api := r.serve("api.test", func(w http.ResponseWriter, req *http.Request) {
		for lines := bufio.NewScanner(req.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprintln(w, "re", lines.Text())
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Message", realKey)
	})
	r.start()
	body, speak := io.Pipe()
	request := must(http.NewRequest(http.MethodPost, "https://api.test",
		io.MultiReader(strings.NewReader("one\n"), body)))
	request.Header.Set("Te", "trailers")
	response, err := r.client.Do(request)
	check(t, err)
	defer response.Body.Close()
	replies := bufio.NewReader(response.Body)
	equal(t, must(replies.ReadString('\n')), "re one\n")
	fmt.Fprintln(speak, "two")
	check(t, speak.Close())
	equal(t, string(must(io.ReadAll(replies))), "re two\n")
	equal(t, response.Trailer.Get("Grpc-Message"), placeholder)
	equal(t, response.Proto+" "+api.last().Proto+" "+api.last().Header.Get("Te"), "HTTP/2.0 HTTP/2.0 trailers")
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	r := newRig(t, "tunnel.test")
	r.grant("opened.test")
	data := strings.Repeat("0123456789abcdef", 1<<20)
	sum := func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, "%x%s", sha256.Sum256(must(io.ReadAll(req.Body))), data)
	}
	r.serve("tunnel.test", sum)
	r.serve("opened.test", sum)
	r.start()
	want := fmt.Sprintf("200 OK %x%s", sha256.Sum256([]byte(data)), data)
	equal(t, r.send(http.MethodPut, "https://tunnel.test", data) == want, true)
	equal(t, r.send(http.MethodPut, "https://opened.test", data) == want, true)
}

func TestWebSocketsWorkWhereTLSIsOpened(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	api := r.serve("api.test", websocket.Handler(func(socket *websocket.Conn) {
		var text string
		if websocket.Message.Receive(socket, &text) == nil {
			fmt.Fprint(socket, text+" "+realKey)
		}
	}).ServeHTTP)
	r.start()
	conn, _ := r.connectTo("api.test:443")
	config := must(websocket.NewConfig("wss://api.test/", "https://api.test"))
	config.Header.Set("Authorization", "Bearer "+placeholder)
	socket := must(websocket.NewClient(config, tls.Client(conn, r.trust("api.test"))))
	check(t, websocket.Message.Send(socket, "ping"))
	var reply string
	check(t, websocket.Message.Receive(socket, &reply))
	equal(t, reply, "ping "+strings.Repeat("*", len(realKey)))
	equal(t, api.last().Header.Get("Authorization"), "Bearer "+realKey)
}

// greeter speaks first, as sshd does, and answers once the client has finished.
func greeter(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { relay.Hangup(listener) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer relay.Hangup(conn)
				fmt.Fprint(conn, "welcome\r\n\r\n")
				if heard, err := io.ReadAll(conn); err == nil {
					fmt.Fprintf(conn, "%s", bytes.ToUpper(heard))
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func talk(t *testing.T, conn net.Conn) {
	t.Helper()
	equal(t, readHead(conn), "welcome\r\n\r\n")
	fmt.Fprint(conn, "bye")
	check(t, conn.(*net.TCPConn).CloseWrite())
	equal(t, string(must(io.ReadAll(conn))), "BYE")
}

func TestTunnelsCarryAServerThatSpeaksFirstAndAHalfClose(t *testing.T) {
	r := newRig(t, "ssh.test:22")
	r.config.Settings.ConnectTo["ssh.test"] = greeter(t)
	r.start()
	conn, _ := r.connectTo("ssh.test:22")
	talk(t, conn)
}

func TestTheHostsProxyIsHonoured(t *testing.T) {
	r := newRig(t, "far.test")
	secure := r.serve("far.test", nil)
	clear(r.config.Settings.ConnectTo)
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" || req.Method != http.MethodConnect {
			fmt.Fprint(w, "proxied ", req.RequestURI)
			return
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			relay.Join(conn, must(net.Dial("tcp", secure.address)))
		}
	}))
	defer company.Close()
	r.hostEnv["https_proxy"] = "http://me:pw@" + company.Listener.Addr().String()
	r.hostEnv["HTTP_PROXY"] = company.URL
	r.start()
	equal(t, r.get("https://far.test"), "200 OK hello")
	equal(t, r.get("http://far.test/a"), "200 OK proxied http://far.test/a")
}

func TestAnAnswerThatComesBeforeTheUploadEndsReachesCurl(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	r.serve("api.test", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "early") })
	r.start()
	// More than HTTP/2 lets a client send unread.
	upload := filepath.Join(t.TempDir(), "upload")
	check(t, os.WriteFile(upload, make([]byte, 4<<20), 0o600))
	for path, want := range map[string]string{
		"/":                 "early",
		"/git-receive-pack": "foundry: a sandbox may push only to its own origin, not to api.test\n",
	} {
		equal(t, r.run("curl", "-sS", "--http2", "--data-binary", "@"+upload, "https://api.test"+path), want)
	}
}
