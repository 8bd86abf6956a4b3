package gateway

import (
	"archive/zip"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"foundry/internal/audit"
	"foundry/network/githubapi"
)

func redirectTo(location string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, location, http.StatusFound) }
}

func newRegistryRig(t *testing.T, registry string, allow ...string) *rig {
	r := newRig(t, append(allow, "group:registries")...)
	r.config.Settings.Registries, r.config.Settings.FollowRedirects = rules(registry), true
	return r
}

func TestSettingsThatDontSaySoFollowNoRedirect(t *testing.T) {
	for follow, want := range map[bool]string{true: "200 OK hello", false: "storage.test is not allowed"} {
		r := newRegistryRig(t, "registry.test")
		r.config.Settings.FollowRedirects = follow
		r.serve("storage.test:80", nil)
		r.serve("registry.test:80", redirectTo("http://storage.test/"))
		r.start()
		has(t, r.get("http://registry.test/big.zip"), want)
	}
}

func TestADownloadFollowsItsRedirectAndOpensNothingElse(t *testing.T) {
	const signed = "https://storage.test/logs/a%2Fb?sig=x%3D"
	r := newRegistryRig(t, "GET,POST registry.test", "GET site.test")
	r.grant(githubapi.Host)
	storage := r.serve("storage.test", nil)
	r.serve("hop.test", redirectTo(signed))
	r.serve("registry.test", redirectTo("https://hop.test/"))
	r.serve(githubapi.Host, redirectTo(signed))
	r.serve("site.test", redirectTo(signed))
	r.start()

	has(t, r.get("https://api.github.com/logs", "Authorization", "token "+placeholder, "X-Note", "n",
		"Range", "bytes=1-"), "200 OK hello")
	equal(t, storage.last().RequestURI, "/logs/a%2Fb?sig=x%3D")
	storage.last().Header.Del("User-Agent")
	equal(t, fmt.Sprint(storage.last().Header), "map[Range:[bytes=1-]]")
	has(t, r.get("https://registry.test/big.zip"), "200 OK hello")
	equal(t, r.logged(func(e audit.Event) bool {
		return e.Host == "storage.test" && e.Rule == "redirect from registry.test" && e.Path == "/logs/a%2Fb"
	}), true)

	for _, address := range []string{signed, "https://site.test/", "https://registry.test/login?next=x"} {
		has(t, r.get(address), "is not allowed")
	}
	has(t, r.send(http.MethodPost, "https://registry.test/", ""), "is not allowed")
	check(t, r.SetRules(nil, rules("storage.test")))
	has(t, r.get("https://registry.test/big.zip"), "is denied")
	storage.saw(t, 2)
}

func TestARedirectLeadsNowhereLocalOrInTheClear(t *testing.T) {
	r := newRegistryRig(t, "GET registry.test")
	plain, odd := r.serve("plain.test:80", nil), r.serve("odd.test:8443", nil)
	loop := r.serve("loop.test", redirectTo("https://loop.test/"))
	r.serve("registry.test", func(w http.ResponseWriter, req *http.Request) {
		redirectTo(string(must(hex.DecodeString(req.URL.Path[1:]))))(w, req)
	})
	r.start()
	for to, want := range map[string]string{
		"http://plain.test/": "is not allowed", "https://odd.test:8443/": "is not allowed",
		"https://loop.test/": "is not allowed", "https://local.test/": "leads to a loopback",
	} {
		has(t, r.get("https://registry.test/"+hex.EncodeToString([]byte(to))), want)
	}
	plain.saw(t, 0)
	odd.saw(t, 0)
	loop.saw(t, maxRedirects)
}

func TestNoRedirectIsFollowedToWhereTheSandboxSaysOrWithASecret(t *testing.T) {
	r := newRegistryRig(t, "GET registry.test/open")
	r.grant("GET registry.test/open")
	storage := r.serve("storage.test", nil)
	registry := r.serve("registry.test", func(w http.ResponseWriter, req *http.Request) {
		name := strings.TrimPrefix(req.URL.Path, "/open/")
		w.Header().Set("Location", cmp.Or(map[string]string{
			"file": "https://storage.test/", "back": req.Referer(), "moved": "/closed",
			"login": "https://storage.test/?key=" + url.QueryEscape(req.Header.Get("Authorization")),
		}[name], "//"+name))
		w.WriteHeader(http.StatusFound)
	})
	r.start()
	has(t, r.get("https://registry.test/open/file"), "200 OK hello")
	for _, name := range []string{"Storage%2etest/", "storage\u3002test/", "back", "login", "moved"} {
		got := r.get("https://registry.test/open/"+name, "Authorization", placeholder,
			"Referer", map[string]string{"back": "https://storage.test/"}[name])
		has(t, got, "is not allowed")
	}
	storage.saw(t, 1)
	registry.saw(t, 6)
}

func TestGoDownloadsAModuleThatItsProxyKeepsInStorage(t *testing.T) {
	r := newRegistryRig(t, "GET,HEAD modules.test")
	r.serve("modules.test", func(w http.ResponseWriter, req *http.Request) {
		switch {
		case strings.HasSuffix(req.URL.Path, ".zip"):
			redirectTo("https://storage.test/big.zip?sig=1")(w, req)
		case strings.HasSuffix(req.URL.Path, ".mod"):
			fmt.Fprint(w, "module big.test/m\n")
		default:
			fmt.Fprint(w, `{"Version": "v1.0.0"}`)
		}
	})
	storage := r.serve("storage.test", func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		must(io.WriteString(must(archive.Create("big.test/m@v1.0.0/m.go")), "package m\n"))
		check(t, archive.Close())
	})
	r.start()
	has(t, r.run("env", "GOPROXY=https://modules.test", "GOSUMDB=off", "GOFLAGS=-modcacherw",
		"go", "mod", "download", "-json", "big.test/m@v1.0.0"), `"Sum": "h1:`)
	storage.saw(t, 1)
}
