package worktree

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"foundry/internal/fault"
)

func mustParse(t *testing.T, spelling string) Source {
	t.Helper()
	source, err := ParseSource(t.Context(), spelling)
	if err != nil {
		t.Fatalf("%s: %v", spelling, err)
	}
	return source
}

func TestSpellingsOfOneRemoteShareAKey(t *testing.T) {
	want := mustParse(t, "owner/repo")
	for _, spelling := range []string{
		"Owner/Repo.git", "https://github.com/owner/repo", "https://GitHub.com:443/owner/repo.git/",
		"https://me:pass@github.com/owner/repo",
		"git@github.com:owner/repo.git", "ssh://git@github.com/owner/repo", "ssh://git@github.com:22/owner/repo.git",
	} {
		got := mustParse(t, spelling)
		if got.Key != want.Key || !strings.EqualFold(got.GuestURL(), "https://github.com/owner/repo.git") {
			t.Errorf("%s has the key %s and the URL %s; want %s", spelling, got.Key, got.GuestURL(), want.Key)
		}
	}
	for _, other := range []string{
		"other/repo", "https://example.test/owner/repo", "https://github.com:8443/owner/repo", "file:///owner/repo",
	} {
		if mustParse(t, other).Key == want.Key {
			t.Errorf("%s shares the key of owner/repo", other)
		}
	}
}

func TestBadSpellingsAreRefusedWithoutTheirToken(t *testing.T) {
	for _, spelling := range []string{
		"", "-oProxyCommand=x", "ssh://-oProxyCommand=x/repo", "ext::sh -c id", "https://",
		"https://host.test", "https://host.test/a b",
		"https://me:s3cret@host.test:bad/repo", "https://host.test/repo?token=s3cret", "ftp://me:s3cret@host.test/repo",
		"ssh://me:s3cret@host.test/repo", "https://host.test/a\nb", "./no/such/folder", "owner/..",
	} {
		_, err := ParseSource(t.Context(), spelling)
		if err == nil || fault.HintOf(err) == "" || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want a refusal with a hint and no token", spelling, err)
		}
	}
}

func TestASourceShowsNoToken(t *testing.T) {
	const token = "ghp_0123456789abcdefghijklmnop"
	for _, login := range []string{token, "me:" + token} {
		source := mustParse(t, "https://"+login+"@host.test/owner/repo")
		stored, err := json.Marshal(source)
		shown := fmt.Sprintf("%+v %s", source, stored)
		if err != nil || strings.Contains(shown, token) || !source.HasToken() {
			t.Errorf("%s, %v", shown, err)
		}
	}
	if got := mustParse(t, "https://alice@host.test/repo").Location; got != "https://alice@host.test/repo" {
		t.Errorf("a plain user name is lost: %s", got)
	}
}

func TestRelativeSubmoduleURLs(t *testing.T) {
	for base, want := range map[string]string{
		"https://host.test/org/app.git": "https://host.test/org/lib.git",
		"git@host.test:org/app":         "git@host.test:org/lib.git",
		"/srv/a:b/app":                  "/srv/a:b/lib.git",
	} {
		if got := resolveRelative(base, "../lib.git"); got != want {
			t.Errorf("from %s: got %s, want %s", base, got, want)
		}
	}
}

func TestARemoteCannotNameAFolderAsSubmodule(t *testing.T) {
	for _, url := range []string{"/home/me/private", "file:///home/me/private", "ext::sh -c id", "private"} {
		source, _, err := submoduleSource(t.Context(), mustParse(t, "owner/repo"), moduleEntry{url: url})
		if err == nil {
			t.Errorf("%s became %+v", url, source)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"https://a:b@c/d.git", "git@h:p/q", "ssh://[::1]:22/x", "file:///tmp/x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spelling string) {
		source, err := parseURL(spelling)
		if err == nil && (strings.HasPrefix(source.Location, "-") || strings.ContainsAny(source.Key, "/.") ||
			!strings.HasPrefix(source.GuestURL(), "https://")) {
			t.Errorf("%q became %+v", spelling, source)
		}
	})
}
