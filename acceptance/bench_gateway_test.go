//go:build acceptance

package acceptance

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const benchKey = "bench-key-0123456789abcdef"

// benchSite answers /key only to the real key, and /N with N gigabytes.
func (w *world) benchSite() *httptest.Server {
	chunk := make([]byte, 1<<20)
	s := w.serveTLS(nil, "api.test", "files.test").Server
	// Without the handler that records every request.
	s.Config.Handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var gigabytes int
		_, err := fmt.Sscanf(r.URL.Path, "/%d", &gigabytes)
		if err != nil && r.Header.Get("Authorization") != "Bearer "+benchKey {
			rw.WriteHeader(http.StatusUnauthorized)
		}
		for range gigabytes << 10 {
			if _, err := rw.Write(chunk); err != nil {
				return
			}
		}
	})
	w.setenv("BENCH_KEY", benchKey)
	w.configure("network: {allow: [files.test], connect_to: {api.test: %[1]q, files.test: %[1]q}}\n"+
		"credentials: [{env: BENCH_KEY, hosts: [api.test]}]", s.Listener.Addr())
	return s
}

// mitmproxy starts the peer, set to add the same header, and returns a world whose commands use it.
func (w *world) mitmproxy() *world {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(w.t, err)
	address := free.Addr().(*net.TCPAddr)
	check(w.t, free.Close())
	cmd := exec.Command("mitmdump", "--quiet", "--listen-host", "127.0.0.1", "--listen-port", fmt.Sprint(address.Port),
		"--set", "confdir="+w.path("mitm"), "--set", "ssl_verify_upstream_trusted_ca="+w.path("ca.pem"),
		"--modify-headers", "/~q/Authorization/Bearer "+benchKey)
	check(w.t, cmd.Start())
	w.atEnd(func() {
		check(w.t, cmd.Process.Signal(syscall.SIGTERM))
		w.exitCode(cmd)
	})
	w.eventually("mitmproxy to listen", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return w.with("BENCH_PROXY", "http://"+address.String()).
		with("SSL_CERT_FILE", w.path("mitm/mitmproxy-ca-cert.pem")).
		with("BENCH_KEY", "placeholder")
}

func BenchmarkRequests(b *testing.B) {
	w := makeWorld(b)
	site, peer, load := w.benchSite(), w.mitmproxy(), w.path("load/load")
	build := exec.Command("go", "build", "-o", load, "./load")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(b, build.Run())
	w.create(w.repo("app"), "--name", "box", "--mount", load+":/opt/load:ro")
	for _, connections := range []string{"1", "32"} {
		versus("HTTPS requests with a credential added, connections: "+connections, "a second", 5,
			contender{"foundry", func() float64 {
				rate := w.foundry("exec", "box", "--", "/opt/load", "https://api.test/key", connections, "6400")
				return w.number(rate)
			}},
			contender{"mitmproxy", func() float64 {
				return w.number(peer.must(load, site.URL+"/key", connections, "1280"))
			}})
	}
}

// megabytes reads one figure from a file of a process, such as Pss from smaps_rollup.
func (w *world) megabytes(pid int, file, key string) float64 {
	text := w.asRoot("cat", fmt.Sprintf("/proc/%d/%s", pid, file))
	return 1024 / 1e6 * w.number(regexp.MustCompile(`(?m)^` + key + `:\s+(\d+)`).FindStringSubmatch(text)[1])
}

func BenchmarkDownload(b *testing.B) {
	w := makeWorld(b)
	w.benchSite()
	box := w.create(w.repo("app"), "--name", "box")
	download := func(host string, gigabytes int) float64 {
		const curl = `curl -fsS --http1.1 -H "Authorization: Bearer $BENCH_KEY" -o /dev/null ` +
			`-w '%%{size_download} %%{speed_download}' https://%s/%d`
		got := strings.Fields(w.sh("box", fmt.Sprintf(curl, host, gigabytes)))
		w.equal("the size", got[0], fmt.Sprint(gigabytes<<30))
		return w.number(got[1]) / 1e6
	}
	w.sh("box", "truncate -s 1G /tmp/big")
	cat := contender{"`docker exec cat`", func() float64 {
		cmd := w.command("docker", "exec", box.Container, "cat", "/tmp/big")
		return (1 << 30) / 1e3 / milliseconds(func() { check(b, cmd.Run()) })
	}}
	for _, gigabytes := range []int{1, 10} {
		download("files.test", gigabytes)
		fmt.Printf("| the gateway's peak resident memory after a %d GB download | %s MB |\n", gigabytes,
			figure(w.megabytes(box.GatewayPID, "status", "VmHWM")))
	}
	versus("1 GB download", "MB/s", 3, contender{"foundry", func() float64 { return download("files.test", 1) }}, cat)
	versus("1 GB download, with a credential added", "MB/s", 3,
		contender{"foundry", func() float64 { return download("api.test", 1) }}, cat)
}

// ownPIDs returns the process ids of a sandbox's gateway, relay and guest.
func (w *world) ownPIDs(box sandbox) []int {
	processes := w.must("docker", "top", box.Container, "-o", "pid,args")
	pids := []int{box.GatewayPID}
	for _, found := range regexp.MustCompile(`(?m)^(\d+)\s+/foundry/relay`).FindAllStringSubmatch(processes, -1) {
		pids = append(pids, int(w.number(found[1])))
	}
	return pids
}

// printIdleUse leaves the sandboxes alone for a while, and prints what each one's gateway, relay and guest then use.
func (w *world) printIdleUse(what string) {
	const settle, watch = 10 * time.Second, 20 * time.Second
	var pids []int
	boxes := w.list()
	for _, box := range boxes {
		pids = append(pids, w.ownPIDs(box)...)
	}
	busy := func() (milliseconds float64) {
		for _, pid := range pids {
			// User and system time, and those of children, in ticks of 10 ms.
			for _, ticks := range strings.Fields(w.must("cat", fmt.Sprintf("/proc/%d/stat", pid)))[13:17] {
				milliseconds += 10 * w.number(ticks)
			}
		}
		return milliseconds
	}
	<-time.After(settle)
	before := busy()
	<-time.After(watch)
	share := (busy() - before) / float64(watch.Milliseconds())
	var memory float64
	for _, pid := range pids {
		memory += w.megabytes(pid, "smaps_rollup", "Pss")
	}
	fmt.Printf("| %s | %.1f MB | %.2f%% |\n", what, memory/float64(len(boxes)), 100*share/float64(len(boxes)))
}

func BenchmarkIdle(b *testing.B) {
	const request = `curl -fsS -H "Authorization: Bearer $BENCH_KEY" https://api.test/key`
	w := makeWorld(b)
	w.benchSite()
	repo := w.generatedRepo("small", 400, 100, 10)
	box := w.create(repo)
	w.printIdleUse("one new sandbox")
	w.sh(box.Name, request)
	w.printIdleUse("the same, after an HTTPS request with a credential")
	for range 9 {
		w.sh(w.create(repo).Name, request)
	}
	w.printIdleUse("each of ten such sandboxes")
}
