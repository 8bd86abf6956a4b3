package srtsettings

import (
	"fmt"
	"strings"
	"testing"
)

const sample = `{
  "network": {
    "allowedDomains": ["*.example.com", "example.org:8443", "[::1]"],
    "deniedDomains": ["*:22"],
    "allowUnixSockets": ["/a.sock"], "allowLocalBinding": false
  },
  "filesystem": {"allowWrite": ["."], "denyWrite": [".env"], "denyRead": ["~/a"], "allowRead": null},
  "credentials": {"files": [{"path": "~/b", "mode": "mask"}], "envVars": [{"name": "PLAIN", "mode": "deny"}]},
  "ignoreViolations": {"*": ["/usr/bin"]}
}`

func TestFilesReadTheSameHoweverTheyAreSaved(t *testing.T) {
	const want = "{ [*.example.com:* example.org:8443 [::1]:*] [*:22] {[.] [.env] [~/a ~/b] []} [PLAIN] " +
		"[network.allowUnixSockets]}"
	for name, text := range map[string]string{
		"plain":        sample,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"comments":     "/* a */" + strings.Replace(sample, `["."]`, `[".",]`, 1) + " // b",
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(sample, ""), "\x00") + "\x00",
	} {
		settings, err := Parse([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := fmt.Sprint(*settings); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAWildcardOverSharedHostingStillLoads(t *testing.T) {
	settings, err := Parse([]byte(`{"network": {"allowedDomains": ["*.githubusercontent.com"]}}`))
	if err != nil || fmt.Sprint(settings.Allow) != "[*.githubusercontent.com:*]" {
		t.Error(settings, err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":   "not valid JSON",
		"[]": "an object",
		"{\n\"filesystem\": {\"denyread\": []}}": "" +
			"line 2: filesystem.denyread: unknown key; valid here: allowGitConfig",
		`{"filesystem": {"denyRead": "~/a"}}`:                      "filesystem.denyRead: a list",
		`{"filesystem": {"denyRead": [1]}}`:                        "text in quotes",
		`{"filesystem": {"denyRead": ["$HOME/a"]}}`:                "not expanded",
		`{"filesystem": {}, "filesystem": {}}`:                     "twice",
		`{"network": {"allowedDomains": ["*"]}}`:                   "allows too much",
		`{"network": {"allowedDomains": ["https://example.com"]}}`: "leave out the scheme",
		"{\"a\xe9\": 1}": "UTF-8",

		"null": "no object",
		"{\"network\": {\"deniedDomains\": [\"a.test\",\n/* b */\n\"b c\"]}}": "line 3: network.deniedDomains",
		"{\n\"network\": [\n]}":                                    "line 2: network: an object",
		`{"credentials": {"envVars": [{"mode": "deny"}]}}`:         "lacks its name",
		`{"credentials": {"files": [{"mode": "deny"}]}}`:           `credentials.files: "" is not a path`,
		`{"credentials": {"files": [{"path": "a", "path": "b"}]}}`: "twice",
		`{"credentials": {"files": [{"path": "a", "Path": "b"}]}}`: "twice",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
