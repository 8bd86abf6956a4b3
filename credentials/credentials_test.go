package credentials

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"foundry/internal/fault"
	"foundry/state"
)

const key = "real-key-0123456789"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type env map[string]string

func (e env) get(name string) string { return e[name] }

func TestASecretNeverPrints(t *testing.T) {
	s := NewSecret(key)
	hidden := struct{ inner Secret }{s}
	text := fmt.Sprintf("%v %#v %x %+v %#v %s", s, s, s, hidden, hidden, must(json.Marshal(Secrets{"A": s})))
	if strings.Contains(text, "real") {
		t.Error(text)
	}
}

func TestPlanGrantsWhatExistsAndStoresNoSecret(t *testing.T) {
	host := env{
		"ANTHROPIC_API_KEY": key, "OPENAI_API_KEY": " ", "GITHUB_TOKEN": key,
		"ANTHROPIC_BASE_URL": "https://llm.test/a/", "HOME": "/home/me",
	}
	configured := []Config{
		{Env: "PAY", Hosts: []string{"a.test"}}, {Env: "PAY", From: Source{File: "~/pay"}, Hosts: []string{"b.test"}},
	}
	grants := must(Plan(configured, state.Home(t.TempDir()), host.get))
	var got []string
	for _, g := range grants {
		got = append(got, strings.TrimSpace(fmt.Sprintln(g.Env, g.From, g.Hosts[0], g.BaseURL)))
	}
	want := "ANTHROPIC_API_KEY the variable ANTHROPIC_API_KEY api.anthropic.com https://llm.test/a|" +
		"GH_TOKEN the variable GITHUB_TOKEN api.github.com|PAY the file /home/me/pay b.test"
	if strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
	home := state.Home(t.TempDir())
	stored := string(must(json.Marshal(grants)))
	if strings.Contains(stored, key) || must(Plan(nil, home, host.get))[0].Placeholder == grants[0].Placeholder {
		t.Error("a grant holds the key, or its placeholder is not its own")
	}
	host["ANTHROPIC_BASE_URL"] = "http://llm.test"
	if _, err := Plan(nil, home, host.get); err == nil || !strings.Contains(err.Error(), "ANTHROPIC_BASE_URL") {
		t.Errorf("with a plain base URL: %v", err)
	}
}

func TestResolveReadsEachSourceAndNamesWhatIsMissing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(file, []byte("\ufeff"+key+"\r\nnotes\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	resolve := func(from Source) (Secrets, error) {
		return Resolve(t.Context(), []Grant{{Config: Config{Env: "PAY", From: from}}}, env{"SET": key + "\n"}.get)
	}
	for _, from := range []Source{{Env: "SET"}, {File: file}, {Command: []string{"echo", key}}} {
		if got := must(resolve(from))["PAY"].Reveal(); got != key {
			t.Errorf("%s gave %q", from, got)
		}
	}
	for _, from := range []Source{
		{Env: "UNSET"}, {File: file + "2"}, {File: "/dev/zero"}, {Command: []string{"false"}},
		{Command: []string{file + "2"}},
	} {
		_, err := resolve(from)
		if fault.CodeOf(err) != fault.Credential || !strings.Contains(err.Error(), "PAY") || fault.HintOf(err) == "" {
			t.Errorf("%s gave %v", from, err)
		}
	}
}

func TestKnownValuesAreFoundInText(t *testing.T) {
	known := Known(Secrets{"PAY": NewSecret("pin")}, env{"GITHUB_TOKEN": key}.get)
	for text, want := range map[string]string{"Bearer " + key: "GITHUB_TOKEN", "pin": "PAY", "spinner": "", "": ""} {
		if got, _ := known.FoundIn(text); got != want {
			t.Errorf("%q holds %q, want %q", text, got, want)
		}
	}
}

func TestValidate(t *testing.T) {
	hosts := []string{"a.test"}
	for _, bad := range []Config{
		{Hosts: hosts}, {Env: "A-B", Hosts: hosts}, {Env: "A"},
		{Env: "A", Hosts: hosts, From: Source{Env: "B", File: "c"}},
		{Env: "A", Hosts: hosts, From: Source{Command: []string{}}}, {Env: "A", Hosts: hosts, Header: "Host"},
		{Env: "A", Hosts: hosts, Query: "a=b"}, {Env: "A", Hosts: hosts, RequestsPerMinute: -1},
	} {
		if fault.HintOf(bad.Validate()) == "" {
			t.Errorf("%+v passed", bad)
		}
	}
}

func TestTheCALastsAndItsBundleHoldsNoKey(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	leaf := must(must(EnsureCA(dir)).Leaf("a.test")).Leaf
	company := must(EnsureCA(other))
	bundle := must(must(EnsureCA(dir)).Bundle(env{"SSL_CERT_FILE": filepath.Join(other, caFile)}.get))
	if text := string(bundle); strings.Contains(text, "PRIVATE") || !strings.Contains(text, string(company.CertPEM())) {
		t.Error("the bundle holds a key, or lacks the host's own CA")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	must(leaf.Verify(x509.VerifyOptions{DNSName: "a.test", Roots: roots}))
	if len(leaf.AuthorityKeyId) == 0 || len(leaf.SubjectKeyId) == 0 {
		t.Error("the leaf lacks a key identifier")
	}
}

func TestNodesExtraCertificatesAreTrustedOnBothSides(t *testing.T) {
	dir := t.TempDir()
	own, company := must(EnsureCA(t.TempDir())), must(EnsureCA(dir))
	leaf := must(company.Leaf("a.test")).Leaf
	// Node goes on without a file that is missing.
	for file, want := range map[string]bool{caFile: true, "missing.pem": false} {
		host := env{"NODE_EXTRA_CA_CERTS": filepath.Join(dir, file)}
		inside := x509.NewCertPool()
		inside.AppendCertsFromPEM(must(own.Bundle(host.get)))
		for side, roots := range map[string]*x509.CertPool{"sandbox": inside, "gateway": must(HostRoots(host.get))} {
			if _, err := leaf.Verify(x509.VerifyOptions{DNSName: "a.test", Roots: roots}); (err == nil) != want {
				t.Errorf("the %s, with %s: %v", side, file, err)
			}
		}
	}
}

func TestOfAKeychainOnlyTheTrustedCAsAreKept(t *testing.T) {
	company, stranger := must(EnsureCA(t.TempDir())), must(EnsureCA(t.TempDir()))
	system := x509.NewCertPool()
	system.AppendCertsFromPEM(company.CertPEM())
	listed := string(stranger.CertPEM()) + string(encodeCert(must(company.Leaf("a.test")).Leaf.Raw)) +
		string(encodeCert([]byte("damaged"))) + string(company.CertPEM())
	if kept := trustedCAs([]byte(listed), system); string(kept) != string(company.CertPEM()) {
		t.Errorf("kept:\n%s", kept)
	}
}

func FuzzScrubbingAStreamMatchesScrubbingItWhole(f *testing.F) {
	f.Add("a real-", "real-key")
	f.Add(key, "")
	f.Fuzz(func(t *testing.T, before, after string) {
		var s Scrubber
		s.Add(NewSecret(key), "PLACEHOLDER")
		text := before + key + after
		got := must(io.ReadAll(s.Reader(iotest.OneByteReader(strings.NewReader(text)))))
		if want := strings.ReplaceAll(text, key, "PLACEHOLDER"); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
