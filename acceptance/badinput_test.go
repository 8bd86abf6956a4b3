//go:build acceptance

package acceptance

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestBadInputGetsOneMessageAndAHint(t *testing.T) {
	w := newBareWorld(t)
	repo := w.repo("app")
	empty := w.serveTLS(http.NotFoundHandler())
	down := w.withoutEngine()
	for _, c := range []struct {
		w     *world
		args  []string
		code  int
		names string
	}{
		{w, []string{"new", "https://"}, 2, "https://"},
		{w, []string{"new", "https://127.0.0.1:port/a b"}, 2, "127.0.0.1"},
		{w, []string{"new", "--upload-pack=false"}, 2, "upload-pack"},
		{w, []string{"new", "ssh://-oBatchMode=yes/repo"}, 2, "-oBatchMode"},
		{w, []string{"new", "./missing"}, 1, "missing"},
		{w, []string{"new", empty.URL + "/owner/missing"}, 1, "owner/missing"},
		{w, []string{"new", repo, "work", "no-such-branch"}, 1, "no-such-branch"},
		{w, []string{"new", repo, "bad..branch"}, 2, "bad..branch"},
		// A registry on loopback that has no images.
		{w, []string{"new", repo, "--image", empty.addr() + "/no-such-image"}, 1, "no-such-image"},
		{w, []string{"new", repo, "--name", "../up"}, 2, "../up"},
		{w, []string{"new", repo, "--network", "open"}, 2, "open"},
		{w, []string{"new", repo, "--memory", "lots"}, 2, "lots"},
		{w, []string{"new", repo, "--cpus", "-1"}, 2, "-1"},
		{w, []string{"new", repo, "--allow", "a b"}, 2, "a b"},
		{w, []string{"new", repo, "--mount", "missing:/data"}, 1, "missing"},
		{w, []string{"new", repo, "--copy", "missing"}, 1, "missing"},
		{w, []string{"status", "ghost"}, 1, "ghost"},
		{w, []string{"start", "ghost"}, 1, "ghost"},
		{w, []string{"stop", "ghost"}, 1, "ghost"},
		{w, []string{"destroy", "ghost"}, 1, "ghost"},
		{w, []string{"exec", "ghost", "--", "true"}, 125, "ghost"},
		{w, []string{"destroy-all", "--older-than", "ages"}, 2, "ages"},
		{w, []string{"lsit"}, 2, "lsit"},
		{down, []string{"new", repo}, 1, "down.sock"},
	} {
		r := c.w.try(c.args...)
		_, message, _ := strings.Cut(r.stderr, "foundry: ")
		if r.code != c.code || r.stdout != "" || strings.Count("\n"+r.stderr, "\nfoundry: ") != 1 ||
			!strings.Contains(message, c.names) || !strings.Contains(message, "\nhint: ") {
			t.Errorf("want exit code %d, one message that names %q, and a hint: %s", c.code, c.names, r)
		}
		if slices.Contains([]string{"new", "status"}, c.args[0]) {
			r := c.w.try(slices.Insert(c.args, 1, "--json")...)
			got := decode[failure](w, r.stdout).Error
			if r.code != c.code || got.Code == "" || got.Hint == "" || !strings.Contains(got.Message, c.names) {
				t.Errorf("want the same failure as JSON: %s", r)
			}
		}
	}
	w.wantNothingLeft()
}
