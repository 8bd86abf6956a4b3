package compose

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/internal/backend"
)

func TestTheClassicBuilderIsTheLastResortAndGetsNoHeredoc(t *testing.T) {
	for _, c := range []struct {
		api, builder string
		request      backend.Build
		want         string
	}{
		{"1.41", "", backend.Build{Network: "bridge"}, "version 2 "},
		{"1.41", "", backend.Build{Heredocs: true}, "can't read alone"},
		{"1.41", "", backend.Build{Heredocs: true, OwnSyntax: true}, "version 2 "},
		{"1.45", "2", backend.Build{Heredocs: true, Network: "host"}, "version 2 "},
		{"1.45", "2", backend.Build{Network: "own"}, `"TARGETARCH":"arm64"`},
		{"1.45", "2", backend.Build{Heredocs: true, Network: "own"}, "can't use the network own"},
		{"1.45", "1", backend.Build{Platform: "linux/arm/v7"}, `"TARGETVARIANT":"v7"`},
		{"1.45", "1", backend.Build{Heredocs: true, OwnSyntax: true}, "has no BuildKit"},
		{"1.45", "2", backend.Build{Target: "no match for platform"}, "version 1 "},
		{"1.45", "2", backend.Build{Target: "no match for platform"}, "no match for platform"},
		{"1.45", "2", backend.Build{Target: "no active sessions"}, "version 1 "},
		{"1.45", "2", backend.Build{Target: "failed to read downloaded context", Heredocs: true}, "serves only"},
	} {
		engine := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Api-Version", c.api)
			rw.Header().Set("Builder-Version", c.builder)
			if query := r.URL.Query(); strings.HasSuffix(r.URL.Path, "/build") {
				asked := "version " + query.Get("version") + " " + query.Get("buildargs")
				if query.Get("version") == "2" {
					asked += query.Get("target") // The case's own words for the engine's failure.
				}
				fmt.Fprintf(rw, `{"errorDetail": {"message": %q}}`, asked)
			} else {
				fmt.Fprint(rw, `{"OSType": "linux", "Architecture": "aarch64"}`)
			}
		}))
		at := backend.Endpoint{Host: "tcp://" + engine.Listener.Addr().String()}
		opened, err := Driver{}.Open(t.Context(), at, nil)
		if err == nil {
			c.request.Tag = "made"
			err = opened.(*Docker).Build(t.Context(), c.request, nil)
		}
		if engine.Close(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
