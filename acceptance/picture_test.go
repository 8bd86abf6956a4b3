//go:build acceptance

package acceptance

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var picture = flag.String("picture", "", "the SVG file that TestPicture writes")

// A scene is an agent's task, the commands that the model has it run, and its last words. With none it thinks on.
type scene struct {
	name, task string
	commands   []string
	lastWords  string
}

var scenes = []scene{
	{"fix-login", "Fix the redirect loop after a session expires", []string{
		"grep -n redirect auth.js",
		"sed -i 's/!req.user/!req.user \\&\\& req.path !== \"\\/login\"/' auth.js",
		"git commit -am 'Let /login through'",
		"rm -r sessions && git commit -am 'Drop the stale sessions'",
	}, ""},
	{"api-docs", "Document the REST API", []string{
		"echo '# API' >API.md && git add . && git commit -m 'Document the API'",
	}, "API.md describes all 14 routes, and is committed."},
	{"dark-mode", "Add a dark theme to the settings page", []string{
		"echo 'body {}' >dark.css; python3 -m http.server 5173 >/dev/null 2>&1 &",
	}, ""},
}

func playScenes(ctx context.Context, request string) modelReply {
	for _, s := range scenes {
		if !strings.Contains(request, s.task) || !strings.Contains(request, `"name":"Bash"`) {
			continue
		}
		for i, command := range s.commands {
			if call := fmt.Sprint("call_", i); !strings.Contains(request, call) {
				return modelReply{tool: "Bash", call: call, input: fmt.Sprintf(`{"command":%q}`, command)}
			}
		}
		if s.lastWords == "" {
			<-ctx.Done()
		}
		return modelReply{text: s.lastWords}
	}
	return modelReply{text: "A title"}
}

// countTokens makes the stand-in report about as many tokens as its request has.
func countTokens(rw http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	standIn(playScenes).ServeHTTP(reply, r)
	rw.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	counted := fmt.Sprintf(`"input_tokens":%d,`, r.ContentLength/4)
	fmt.Fprint(rw, strings.Replace(reply.Body.String(), `"input_tokens":1,`, counted, 1))
}

func TestPicture(t *testing.T) {
	if *picture == "" {
		t.Skip("scripts/picture runs this")
	}
	w := newWorld(t)
	w.serveHosts(http.HandlerFunc(countTokens), "  deny: ['group:registries']", "api.anthropic.com")
	w.setenv("ANTHROPIC_API_KEY", "a-key-for-the-stand-in")
	w.write("home/.claude/settings.json", `{"permissions": {"allow": ["Bash"], "ask": ["Bash(rm *)"]}}`)
	repo := w.project("shop", "auth.js", "if (!req.user) return res.redirect(\"/login\");\n", "sessions/old.json", "{}")
	for _, s := range scenes {
		w.create(repo, "--name", s.name, w.toolMount("claude"), "--", "claude", "--permission-mode", "default", s.task)
	}
	w.create(repo, "--name", "upgrade-deps", "--", "sh", "-c", "echo 2 tests failed; exit 1")
	w.create(repo, "--name", "preview", "--", "python3", "-m", "http.server", "8000")
	w.create(repo, "--name", "old-spike")
	w.foundry("stop", "old-spike")
	w.awaitAgent("fix-login", "waiting", "rm -r")
	w.awaitAgent("api-docs", "idle", "API.md")

	win := w.tmuxWindow(128, 28, "foundry ui")
	win.shows(`(?s)▌fix-login +◆ waiting.*↑1.*↑1.*\*.*:5173.*:8000`)
	win.shows(`Do you want to proceed`)
	converter, err := filepath.Abs("../scripts/screen-to-svg")
	check(t, err)
	svg := w.must("sh", "-c", `tmux -S "$0" capture-pane -p -e -N | "$1"`, w.path("tmux.sock"), converter)
	w.lacks("the picture", svg, w.dir)
	check(t, os.WriteFile(*picture, []byte(svg+"\n"), 0o644))
}
