//go:build acceptance

package acceptance

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// noRegistries spares a test the time that it takes to ask the host's package tools, and each image's, for theirs.
const noRegistries = "network: {mode: none}"

func TestABuildHasBuildKitWithTheUsersLoginAndProxy(t *testing.T) {
	w := newWorld(t)
	w.setenv("FOUNDRY_IMAGE", "")
	w.setenv("FOUNDRY_BUILD_NETWORK", "host")
	w.configure("root: read-only\n" + noRegistries)
	private := w.serveRegistry()
	data, _ := private.push("team/data:1", w.smallImage(runtime.GOARCH, "data", "private "+rand.Text()))
	w.atEnd(func() { w.run("docker", "rmi", data) })
	proxy := w.serve(reply("through the proxy"))
	builder := w.with("http_proxy", "http://me:proxy-password@"+proxy.addr())
	build := func(dockerfile string) result {
		repo := w.project("app", ".devcontainer.json", `{"build": {"dockerfile": "Dockerfile"},
			"features": {"./x": {}}}`, "Dockerfile", dockerfile, "conf/über", "mounted\n",
			"x/devcontainer-feature.json", "{}", "x/install.sh", "#!/bin/sh\necho no network; exit 1")
		return builder.try("new", repo, "--trust", "--name", "box")
	}

	failed := build("FROM " + testImage + "\nRUN echo the $((6*7))nd line; exit 3")
	w.contains("a failed step", failed.stderr, "RUN echo the", "the 42nd line", "exit code: 3")

	// An engine either runs a heredoc or refuses it.
	heredoc := build("FROM " + testImage + "\nRUN <<EOF\necho $((6*7)) is the body; exit 1\nEOF")
	if !strings.Contains(heredoc.stderr, "42 is the body") {
		w.contains("the refusal", heredoc.stderr, "has a heredoc", "Docker 23")
	}

	made := build("# syntax=" + private.host + "/absent:1\nFROM " + testImage + "\nARG TARGETARCH\n" +
		"COPY --from=" + data + " /data /opt/\nRUN --mount=source=conf,target=/in " +
		"(cat /in/*; echo $TARGETARCH; curl -fsS http://site.test) >/opt/made")
	if made.code != 0 {
		t.Fatal(made)
	}
	w.contains("the Feature that fails", made.stderr, "the Feature ./x is left out", "no network")
	box := w.status("box")
	w.engine().removeImageAtEnd(box.Container)
	w.contains("what the build made", w.sh("box", "cat /opt/made /opt/data"),
		"mounted\n"+runtime.GOARCH+"\nthrough the proxyprivate ")
	id := w.engine().imageOf(box.Container)
	stored := w.must("docker", "history", "--no-trunc", id) + w.must("docker", "inspect", id) + made.stderr +
		w.run("grep", "-rhe", registryPassword, "-e", "proxy-password", string(w.home)).stdout
	if strings.Contains(stored, registryPassword) || strings.Contains(stored, "proxy-password") {
		t.Error("a password is stored:", stored)
	}
}

func TestARepositorysImageIsPulledAsTheUserOnlyWithTrust(t *testing.T) {
	w := newWorld(t)
	w.configure(noRegistries)
	private := w.serveRegistry()
	// The program is this machine's, so the image runs whatever it says of its CPU.
	image := w.smallImage("s390x", "sleep", w.readFile(w.must("which", "busybox")), "id", rand.Text())
	withLogin, _ := private.push("team/db:1", image)

	const proxied = "registry.test/team/cache:1"
	far := w.serveTLS(registry.New(registry.Logger(log.New(io.Discard, "", 0))), "registry.test")
	tag, err := name.NewTag(far.addr() + "/team/cache:1")
	check(t, err)
	check(t, remote.Write(tag, image, remote.WithTransport(w.trustingTransport())))
	proxy := w.serve(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { tunnel(rw, far.addr()) }))
	w.setenv("HTTPS_PROXY", "http://"+proxy.addr())
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Query().Get("fromImage"), "registry.test/") {
			http.Error(rw, "the engine has no way out", http.StatusInternalServerError)
		} else {
			next.ServeHTTP(rw, r)
		}
	})
	t.Cleanup(func() {
		w.foundry("destroy-all", "--yes", "--purge")
		w.run("docker", "rmi", withLogin, proxied)
	})
	service := func(name, image string) string {
		return fmt.Sprintf("  %s: {image: %q, platform: linux/s390x, command: [/sleep, '600']}\n", name, image)
	}

	asked := len(private.requests())
	for name, image := range map[string]string{"db": withLogin, "cache": proxied} {
		refused := w.try("new", w.project(name, ".foundry.yaml", "services:\n"+service(name, image)))
		w.contains("the pull without trust", refused.stderr, "only with --trust")
	}
	for _, request := range private.requests()[asked:] {
		w.equal("the login without trust", request.Header.Get("Authorization"), "")
	}
	w.equal("requests to the proxy without trust", fmt.Sprint(len(proxy.requests())), "0")

	repo := w.project("app", ".foundry.yaml", "services:\n"+service("db", withLogin)+service("cache", proxied))
	made := w.try("new", repo, "--trust", "--name", "box")
	if made.code != 0 || strings.Contains(made.stderr, "platform") {
		t.Fatal(made)
	}
	w.contains("the compose file", w.readFile(w.home.Sandbox("box")+"/compose.yaml"), "platform: linux/s390x")
}

// trustingTransport reaches the world's own TLS servers.
func (w *world) trustingTransport() http.RoundTripper {
	roots := x509.NewCertPool()
	roots.AddCert(w.ca.Leaf)
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
}

// tunnel answers a CONNECT, and leads it to address whatever it asked for.
func tunnel(rw http.ResponseWriter, address string) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(rw, err.Error(), http.StatusBadGateway)
		return
	}
	near, _, err := http.NewResponseController(rw).Hijack()
	if err == nil {
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
		_ = near.Close()
	}
	_ = far.Close()
}
