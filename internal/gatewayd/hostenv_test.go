package gatewayd

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/fault"
)

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

// stored returns the settings of a sandbox made in e, as a later command reads them.
func (e environment) stored(t *testing.T) (s Settings, text string) {
	data := must(json.Marshal(Settings{HostEnv: must(RecordHostEnv(e.get))}))
	check(t, json.Unmarshal(data, &s))
	return s, string(data)
}

func TestAProxysLoginIsNeverStored(t *testing.T) {
	for _, proxy := range []string{
		"http://me:hunter2@proxy.test:3128", "me:hunter2@proxy.test:3128", "socks5h://hunter2@proxy.test",
		"http://me:a@b/c://#%hunter2@proxy.test/", "me:hunter2://x@proxy.test",
	} {
		made := environment{"https_proxy": proxy}
		s, text := made.stored(t)
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "proxy.test") {
			t.Errorf("%s is stored as %s", proxy, text)
		}
		if got := HostGetenv(s, made.get)("https_proxy"); got != proxy || CheckProxyLogins(s, made.get) != nil {
			t.Errorf("%s comes back as %s", proxy, got)
		}
		other := environment{"https_proxy": "http://you:secret@other.test"}
		got := HostGetenv(s, other.get)("https_proxy")
		if fault.CodeOf(CheckProxyLogins(s, other.get)) != fault.Credential || strings.Contains(got, "secret") {
			t.Errorf("another proxy's login passes for that of %s: %s", proxy, got)
		}
	}
}

func TestWhatNewLackedStaysUnsetButAnOlderRecordFollowsItsCaller(t *testing.T) {
	caller := environment{"HTTPS_PROXY": "http://proxy.test", "HOME": "/home/me"}
	bare, _ := environment{}.stored(t)
	if getenv := HostGetenv(bare, caller.get); getenv("HTTPS_PROXY") != "" || getenv("HOME") != "/home/me" {
		t.Error("the caller's proxy is used, or the rest of its environment is not")
	}
	if HostGetenv(Settings{}, caller.get)("HTTPS_PROXY") != "http://proxy.test" {
		t.Error("a record with no variables has lost its caller's proxy")
	}
}

func TestOnlyGitGetsTheCallersAgentOnceTheRecordedOneIsGone(t *testing.T) {
	s, _ := environment{agentVariable: filepath.Join(t.TempDir(), "gone")}.stored(t)
	for relayed, want := range map[bool]string{false: "/callers 0", true: " 1"} {
		s.SSHAgent = relayed
		socket := HostGetenv(s, environment{agentVariable: "/callers"}.get)(agentVariable)
		if got := fmt.Sprint(socket, " ", len(GonePaths(s))); got != want {
			t.Errorf("relayed %t: the socket and the warnings are %q, want %q", relayed, got, want)
		}
	}
}

func TestRenewingTakesWhatIsSetAndKeepsTheRest(t *testing.T) {
	s, _ := environment{"HTTPS_PROXY": "http://old.test", "http_proxy": "http://me:pw@old.test"}.stored(t)
	caller := environment{"https_proxy": "http://new.test", "NO_PROXY": "*", agentVariable: "/another"}
	all, changed, err := RenewHostEnv(s, caller.get)
	check(t, err)
	s.HostEnv = all
	getenv := HostGetenv(s, environment{}.get)
	got := fmt.Sprintln(changed, getenv("HTTPS_PROXY"), getenv("https_proxy"), getenv("http_proxy"))
	if want := "[https_proxy NO_PROXY]  http://new.test http://old.test\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	// A proxy that nothing goes to needs no login.
	check(t, CheckProxyLogins(s, environment{}.get))
}
