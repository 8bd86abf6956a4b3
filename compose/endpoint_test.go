package compose

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/fault"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestTheEndpointIsChosenAsDockerDoes(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	inStore := func(kind, name, file string) string {
		return filepath.Join(dir, "contexts", kind, fmt.Sprintf("%x", sha256.Sum256([]byte(name))), file)
	}
	writeFile(t, dir+"/config.json", `{"currentContext": "big"}`)
	writeFile(t, inStore("meta", "big", "meta.json"), `{"Endpoints": {"docker": {"Host": "ssh://me@big.test"}}}`)
	writeFile(t, inStore("meta", "tls", "meta.json"), `{"Endpoints": {"docker": {"Host": "tcp://big.test:2376"}}}`)
	writeFile(t, inStore("tls", "tls", "docker/ca.pem"), "")
	writeFile(t, inStore("meta", "other", "meta.json"), `{"Endpoints": {}}`)
	for env, want := range map[string]string{
		"":                   "{ssh://me@big.test  false}",
		"DOCKER_CONTEXT=tls": "{tcp://big.test:2376 " + inStore("tls", "tls", "docker") + " false}",
		"DOCKER_CONTEXT=tls DOCKER_HOST=big.test":                           "{tcp://big.test:2375  false}",
		"DOCKER_HOST=tcp://a.test:1 DOCKER_TLS=1":                           "{tcp://a.test:1 " + dir + " true}",
		"DOCKER_HOST=tcp://a.test:1 DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=c": "{tcp://a.test:1 " + dir + "/c false}",
		"DOCKER_CONTEXT=absent":                                             `no Docker context "absent"`,
		"DOCKER_CONTEXT=other":                                              "cannot find docker endpoint",
		"DOCKER_HOST=https://big.test":                                      "not valid",
		"DOCKER_HOST=ssh://me:hunter2@big.test":                             "password is not supported",
	} {
		at, err := Driver{}.Find(func(name string) string {
			_, value, _ := strings.Cut(" DOCKER_CONFIG="+dir+" "+env, " "+name+"=")
			value, _, _ = strings.Cut(value, " ")
			return value
		})
		got := fmt.Sprintf("{%s %s %t} %v", at.Host, at.TLSDir, at.SkipVerify, err)
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %s, want %s", env, got, want)
		}
	}
}

func TestTLSIsNeverLeftOut(t *testing.T) {
	var calls atomic.Int32
	engine := http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		rw.Header().Set("Api-Version", oldestAPI)
	})
	plain, secure := httptest.NewServer(engine), httptest.NewUnstartedServer(engine)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer plain.Close()
	defer secure.Close()
	open := func(server *httptest.Server, dir string) error {
		at := backend.Endpoint{Host: "tcp://" + server.Listener.Addr().String(), TLSDir: dir}
		_, err := Driver{}.Open(t.Context(), at, nil)
		return err
	}
	dir := t.TempDir()
	for server, want := range map[*httptest.Server]string{plain: "TLS handshake", secure: "certificate"} {
		if err := open(server, dir); fault.CodeOf(err) != fault.Engine || !strings.Contains(err.Error(), want) {
			t.Errorf("with no certificates got %v, want %q", err, want)
		}
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	writeFile(t, dir+"/ca.pem", string(authority))
	if err := open(secure, dir); err != nil || calls.Load() != 1 {
		t.Errorf("with the CA got %v, and %d calls arrived in all", err, calls.Load())
	}
}

func TestSSHComesFromAFolderThatNoSandboxWrites(t *testing.T) {
	home, own := t.TempDir(), t.TempDir()
	writeFile(t, home+"/bin/ssh", "#!/bin/sh\necho planted >&2; exit 1")
	writeFile(t, own+"/ssh", "#!/bin/sh\nread request; echo \"dial unix: ran with $PATH and $*\" >&2; exit 255")
	t.Setenv("FOUNDRY_HOME", home)
	t.Setenv("PATH", home+"/bin:"+own)
	_, err := Driver{}.Open(t.Context(), backend.Endpoint{Host: "ssh://me@big.test:2222/run/a b.sock"}, nil)
	for _, want := range []string{
		"ran with " + own + " and -l me -p 2222", "BatchMode=yes", "ForwardAgent=no",
		"-- big.test docker '--host=unix:///run/a b.sock' system dial-stdio",
	} {
		if fault.CodeOf(err) != fault.Engine || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALoginIsSharedOnlyWhereSSHCanMakeItsSocket(t *testing.T) {
	t.Chdir(t.TempDir())
	long := strings.Repeat("a", 80)
	for dir, want := range map[string]string{"50% full": "50%% full/ssh-", "${A}": "none", long: "none"} {
		writeFile(t, dir+"/file", "")
		if got := controlPath(backend.Endpoint{Host: "ssh://big.test"}, dir); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s, want %s", dir, got, want)
		}
	}
}

func TestALoginThatWasRefusedIsNotTriedAgainAtOnce(t *testing.T) {
	for refusal, want := range map[string]int{"Permission denied (publickey).": 1, "Connection refused": 2} {
		attempts := 0
		l := &link{open: func(context.Context) (net.Conn, error) {
			attempts++
			return nil, errors.New(refusal)
		}}
		_, first := l.dial(t.Context(), "", "")
		_, second := l.dial(t.Context(), "", "")
		if !says(first, refusal) || !says(second, refusal) || attempts != want {
			t.Errorf("got %v and %v in %d attempts, want %d", first, second, attempts, want)
		}
	}
}

func TestOnlyAConfigThatCannotBeReadHidesTheContext(t *testing.T) {
	dir := t.TempDir()
	const named = `no Docker context "big"`
	for content, want := range map[string]string{
		`{"auths": {"r.test": {"auth": "not base64"}}, "currentContext": "big"}`: named,
		`{"experimental": true, "currentContext": "big"}`:                        named,
		`{"currentContext": "big"`:                                               "config.json",
		`{currentContext}`:                                                       "config.json",
	} {
		writeFile(t, dir+"/config.json", content)
		_, err := Driver{}.Find(func(name string) string { return map[string]string{"DOCKER_CONFIG": dir}[name] })
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", content, err, want)
		}
	}
}

func TestTheAuthorityIsNotReadIfNothingIsVerified(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir+"/ca.pem", "no certificate")
	for _, skip := range []bool{true, false} {
		found, err := tlsConfig(backend.Endpoint{Host: "tcp://big.test:2376", TLSDir: dir, SkipVerify: skip})
		if (err == nil && found.InsecureSkipVerify) != skip {
			t.Errorf("skipping is %t, and the error %v", skip, err)
		}
	}
}

func TestARefusedLoginSaysHowToLogInByHand(t *testing.T) {
	t.Chdir(t.TempDir())
	at := backend.Endpoint{Host: "ssh://me@big.test:22/run/d.sock"}
	hint := fault.HintOf(remoteFailure(at, "a home", errors.New("ssh said: Permission denied (password)")))
	for _, want := range []string{
		"`mkdir -p -m 700 'a home' && ssh -fN ", " -S '" + controlPath(at, "a home") + "' ssh://me@big.test:22`",
	} {
		if !strings.Contains(hint, want) {
			t.Errorf("got %q, want %q", hint, want)
		}
	}
}
