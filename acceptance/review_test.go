//go:build acceptance

package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestWorkIsWatchedCountedAndForked(t *testing.T) {
	w := newWorld(t)
	api := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", "application/json")
		fmt.Fprint(rw, `{"usage": {"input_tokens": 30, "output_tokens": 12}}`)
	}), "api.anthropic.com")
	w.configure("checkpoints: {every: 1s}\nnetwork: {connect_to: {api.anthropic.com: %q}}", api.addr())
	w.setenv("ANTHROPIC_API_KEY", "sk-ant-real-key-of-this-test")
	const ask = `curl -fsS -H "X-Api-Key: $(cat ~/key)" -d {} https://api.anthropic.com/v1/messages`
	made := decode[[]sandbox](w, w.foundry("new", w.repo("app"), "--count", "1", "--json", "--",
		"sh", "-c", "printenv ANTHROPIC_API_KEY >~/key; "+ask+"; echo idea >draft.txt; exit 7"))
	name := made[0].Name

	type score struct {
		Tokens, Files int
		Command       struct {
			ExitCode int `json:"exit_code"`
		}
		Test struct {
			TimedOut bool `json:"timed_out"`
		}
	}
	w.equal("wait's exit code", fmt.Sprint(w.try("wait", name).code), "1")
	got := decode[[]score](w, w.foundry("compare", name, "--json", "--timeout", "1s", "--", "sleep", "1000"))[0]
	w.equal("tokens, files, exit code and timeout", fmt.Sprint(got), "{42 1 {7} {true}}")

	w.eventually("an automatic checkpoint", func() bool {
		return strings.Contains(w.foundry("checkpoint", name, "--list"), "auto-")
	})
	w.sh(name, "rm -rf /foundry/git/* /workspace/*")
	w.foundry("rewind", name)
	w.equal("the status after a rewind", w.sh(name, "git status --porcelain"), "?? draft.txt")

	pager := w.with("PAGER", "sed s/^/paged:/").terminal("diff", name)
	pager.expect("paged:")
	w.equal("diff's exit code", fmt.Sprint(pager.wait()), "0")

	w.foundry("deny", name, "denied.example.test")
	w.foundry("fork", name, "--name", "twin")
	if w.sh("twin", "cat ~/key") == w.sh(name, "cat ~/key") {
		t.Error("the fork has its parent's placeholder")
	}
	w.sh("twin", ask)
	seen := api.requests()
	w.equal("the fork's key at the server", seen[len(seen)-1].Header.Get("X-Api-Key"), "sk-ant-real-key-of-this-test")
	w.contains("the fork's rules", w.must("cat", w.home.Path("sandboxes", "twin", "rules.json")), "denied.example.test")
}
