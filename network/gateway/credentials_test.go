package gateway

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"foundry/credentials"
	"foundry/internal/audit"
)

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

func TestThePlaceholderIsSwappedOnlyWhereItIsACredential(t *testing.T) {
	r := newRig(t)
	grant := r.grant("api.test")
	grant.Header, grant.Query = "x-own", "key"
	var body string
	api := r.serve("api.test", func(_ http.ResponseWriter, req *http.Request) {
		body = string(must(io.ReadAll(req.Body)))
	})
	r.start()
	for _, c := range []struct{ header, sent, want string }{
		{"Authorization", "Bearer " + placeholder, "Bearer " + realKey},
		{"Authorization", "token " + placeholder, "token " + realKey},
		{"Authorization", basic("me:" + placeholder), basic("me:" + realKey)},
		{"Authorization", basic(placeholder + ":"), basic(realKey + ":")},
		{"X-Goog-Api-Key", placeholder, realKey},
		{"X-Own", placeholder, realKey},
		{"Authorization", "Bearer a-login-of-its-own", "Bearer a-login-of-its-own"},
		{"Authorization", "Bearer foundry-placeholder-OTHER", "Bearer foundry-placeholder-OTHER"},
		{"User-Agent", placeholder, placeholder},
		{"Authorization", "", ""},
	} {
		r.get("https://api.test", c.header, c.sent)
		equal(t, api.last().Header.Get(c.header), c.want)
	}
	r.send(http.MethodPost, "https://api.test/"+placeholder+"?q="+placeholder+"&key="+placeholder, placeholder)
	got := api.last().URL
	equal(t, [4]string{got.Path[1:], got.Query().Get("q"), body, got.Query().Get("key")},
		[4]string{placeholder, placeholder, placeholder, realKey})

	equal(t, r.logged(func(e audit.Event) bool {
		return slices.Contains(e.Credentials, "KEY") && e.Rule == "api.test"
	}), true)
	equal(t, r.logged(func(e audit.Event) bool {
		return strings.Contains(fmt.Sprint(e), "real-key") || strings.Contains(e.Path, "?")
	}), false)
}

func TestTheKeyGoesNowhereElse(t *testing.T) {
	r := newRig(t, "GET other.test", "api.test")
	r.grant("api.test/v1")
	api := r.serve("api.test", func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, "https://other.test", http.StatusTemporaryRedirect)
	})
	plain, other := r.serve("api.test:80", nil), r.serve("other.test", nil)
	r.start()
	equal(t, r.get("https://api.test/v1", "X-Api-Key", placeholder), "200 OK hello")
	equal(t, api.last().Header.Get("X-Api-Key"), realKey)
	r.get("https://api.test/admin", "X-Api-Key", placeholder)
	r.get("http://api.test/v1", "X-Api-Key", placeholder)
	for _, s := range []*site{api, plain, other} {
		equal(t, s.last().Header.Get("X-Api-Key"), placeholder)
	}
}

func TestAnEchoedKeyComesBackAsThePlaceholder(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	r.serve("api.test", func(w http.ResponseWriter, req *http.Request) {
		said := req.Header.Get("Authorization")
		w.Header().Set("X-Echo", said)
		w.WriteHeader(http.StatusEarlyHints)
		switch req.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			fmt.Fprint(packer, said)
			check(t, packer.Close())
		case "/br":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, said)
		case "/slow":
			for _, c := range said {
				fmt.Fprintf(w, "%c", c)
				w.(http.Flusher).Flush()
			}
		default:
			fmt.Fprint(w, said)
		}
	})
	r.start()
	for _, auth := range []string{"Bearer " + placeholder, basic("me:" + placeholder)} {
		for _, path := range []string{"/", "/gzip", "/slow"} {
			all := r.run("curl", "-sSi", "--compressed", "-H", "Authorization: "+auth, "https://api.test"+path)
			equal(t, strings.Count(all, strings.TrimRight(auth, "=")), 2)
			equal(t, strings.Count(all, "x-echo"), 1)
		}
	}
	has(t, r.get("https://api.test/br", "Authorization", placeholder), "502", "can't be checked")
}

func TestSecretsRotateOnAnOpenConnection(t *testing.T) {
	r := newRig(t)
	r.grant("api.test")
	api := r.serve("api.test", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, realKey) })
	r.start()
	r.get("https://api.test", "X-Api-Key", placeholder)
	has(t, r.SetSecrets(nil).Error(), "KEY is missing")
	check(t, r.SetSecrets(credentials.Secrets{"KEY": credentials.NewSecret("second-key")}))
	equal(t, r.get("https://api.test", "X-Api-Key", placeholder), "200 OK "+placeholder)
	equal(t, api.last().Header.Get("X-Api-Key"), "second-key")
}

func TestABaseURLRedirectsItsProvider(t *testing.T) {
	r := newRig(t)
	provider, company := r.serve("api.test", nil), r.serve("127.0.0.1", nil)
	delete(r.config.Settings.ConnectTo, "127.0.0.1")
	grant := r.grant("api.test")
	grant.Provider, grant.BaseURL = credentials.OpenAI, "https://"+company.address+"/openai/v1"
	r.start()
	equal(t, r.get("https://api.test/v1/models?a=b", "X-Api-Key", placeholder), "200 OK hello")
	equal(t, company.last().RequestURI+" "+company.last().Header.Get("X-Api-Key"), "/openai/v1/models?a=b "+realKey)
	provider.saw(t, 0)
	has(t, r.get("https://"+company.address), "Forbidden")
}

func TestABaseURLGetsOnlyTheModelsAPI(t *testing.T) {
	r := newRig(t)
	provider, other := r.serve("api.test", nil), r.serve("other.test", nil)
	grant := r.grant("api.test")
	grant.Provider, grant.BaseURL = credentials.Anthropic, "https://other.test/anthropic"
	r.start()
	for _, path := range []string{"/v1/messages", "/v1/messages/count_tokens", "/v1/models"} {
		r.get("https://api.test"+path, "X-Api-Key", placeholder)
		equal(t, other.last().RequestURI+" "+other.last().Header.Get("X-Api-Key"), "/anthropic"+path+" "+realKey)
	}
	provider.saw(t, 0)
	for i, path := range []string{"/api/oauth/profile", "/v1/mcp_servers", "/v1/messages/../../admin"} {
		has(t, r.get("https://api.test"+path, "X-Api-Key", placeholder), "404", "model requests to other.test")
		provider.saw(t, i)
		equal(t, r.get("https://api.test"+path, "Authorization", "a login made inside"), "200 OK hello")
		provider.saw(t, i+1)
	}
	other.saw(t, 3)
}

func TestACredentialsRate(t *testing.T) {
	r := newRig(t)
	r.grant("api.test").RequestsPerMinute = 1
	api := r.serve("api.test", nil)
	r.start()
	equal(t, r.get("https://api.test", "X-Api-Key", placeholder), "200 OK hello")
	has(t, r.get("https://api.test", "X-Api-Key", placeholder), "429", "KEY is limited to 1 requests a minute")
	api.saw(t, 1)
}
