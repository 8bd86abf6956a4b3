//go:build acceptance

package acceptance

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// A pullsAPI plays GitHub's REST API for me/app, which is a fork of team/app.
type pullsAPI struct {
	sync.Mutex
	opened  []newPull
	failing bool
}

type newPull struct{ Title, Body, Head, Base string }

func (a *pullsAPI) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	a.Lock()
	defer a.Unlock()
	rw.Header().Set("Content-Type", "application/json")
	fail := func(status int, answer string) { rw.WriteHeader(status); fmt.Fprint(rw, answer) }
	const pull = `{"number":%d,"html_url":"https://github.com/team/app/pull/%[1]d","title":"T","base":{"ref":%q}}`
	switch call := r.Method + " " + r.URL.Path; {
	case r.Header.Get("Authorization") != "token the-login":
		fail(http.StatusUnauthorized, `{"message":"Bad credentials"}`)
	case call == "GET /repos/me/app":
		fmt.Fprint(rw, `{"full_name":"me/app","default_branch":"main",
			"parent":{"full_name":"team/app","default_branch":"trunk"}}`)
	case call == "GET /repos/team/app/branches/main":
		fmt.Fprint(rw, `{"name":"main"}`)
	case call == "GET /repos/team/app/pulls":
		found := ""
		for i, open := range a.opened {
			if open.Head == r.FormValue("head") && r.FormValue("state") == "open" {
				found = fmt.Sprintf(pull, i+1, open.Base)
			}
		}
		fmt.Fprint(rw, "["+found+"]")
	case call == "POST /repos/team/app/pulls" && a.failing:
		a.failing = false
		fail(http.StatusUnprocessableEntity, `{"message":"Validation Failed","errors":[{"message":"not today"}]}`)
	case call == "POST /repos/team/app/pulls":
		var asked newPull
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			fail(http.StatusBadRequest, `{"message":"no JSON"}`)
			return
		}
		a.opened = append(a.opened, asked)
		fmt.Fprintf(rw, pull, len(a.opened), asked.Base)
	default:
		fail(http.StatusNotFound, `{"message":"Not Found"}`)
	}
}

func TestPushOpensOnePullRequestThroughGh(t *testing.T) {
	w, api := newWorld(t), &pullsAPI{failing: true}
	// With this setting gh sends everything to the socket, and nothing to any host.
	server := w.newServer(api)
	check(t, server.Listener.Close())
	var err error
	server.Listener, err = net.Listen("unix", w.path("api.sock"))
	check(t, err)
	server.Start()
	w.write("home/.config/gh/config.yml", "version: '1'\nhttp_unix_socket: "+w.path("api.sock"))
	w.setenv("GH_TELEMETRY", "false")

	user, origin := w.in(w.repo("app")), w.path("origin.git")
	user.hostSh(`git clone -q --bare . ../origin.git
		git config --global url.` + origin + `.insteadOf https://github.com/me/app.git
		git remote add origin https://github.com/me/app.git; git remote add upstream git@github.com:team/app.git`)
	box := w.create(user.cwd, "topic", "--name", "box")
	const title = `--web $(touch /tmp/x) "{owner}" @/etc/passwd`
	w.sh("box", `printf '#!/bin/sh\ntouch `+w.path("ran")+`' >gh; chmod +x gh; git add gh
		git commit -qm '`+title+`' -m 'Ask @everyone'`)
	pushed := func() string { return w.git("-C", origin, "for-each-ref", "--format=%(subject)", "refs/heads/topic") }

	t.Log("what is known to fail is said before the push")
	check(t, os.Mkdir(w.path("bin"), 0o755))
	check(t, os.Symlink(w.must("sh", "-c", "command -v git"), w.path("bin/git")))
	w.setenv("PATH", box.Worktree+":"+w.path("bin"))
	inWorktree := w.in(box.Worktree)
	w.contains("with no gh", inWorktree.mustFail("push", "box", "--pr"), "pull_request_failed: --pr needs gh")
	w.setenv("PATH", box.Worktree+":"+filepath.Dir(w.tool("gh"))+":"+os.Getenv("PATH"))
	w.contains("logged out", w.mustFail("push", "box", "--pr"), "credential_unavailable: gh is not logged in")
	w.contains("with an old login", w.with("GH_TOKEN", "old").mustFail("push", "box", "--pr"), "not logged in")
	w.setenv("GH_TOKEN", "the-login")
	w.contains("a dry run", w.foundry("push", "box", "--pr", "--dry-run"),
		"Would open a pull request into main of team/app")
	w.equal("the origin's branch", pushed(), "")

	t.Log("a failure after the push is made good by the same command")
	w.contains("a refusal", w.mustFail("push", "box", "--pr"), "topic is pushed", "not today")
	w.equal("the origin's branch", pushed(), title)
	const url = "https://github.com/team/app/pull/1"
	w.contains("the push", w.in(box.Worktree).foundry("push", "box", "--pr"), "Opened a pull request into main: "+url)

	w.sh("box", "git commit -q --allow-empty -m more")
	w.contains("a second push", w.foundry("push", "box", "--pr"), "Pushed topic", "is open: "+url)
	w.contains("status", w.foundry("status", "box"), url)

	t.Log("gh sends no token to a host that it doesn't know")
	user.git("remote", "set-url", "origin", "https://forge.test/me/app.git")
	w.create(user.cwd, "--name", "other")
	seen := len(server.requests())
	w.contains("another forge", w.with("GH_ENTERPRISE_TOKEN", "secret").mustFail("push", "other", "--pr"),
		"forge.test, which is not GitHub")
	w.equal("the number of requests", fmt.Sprint(len(server.requests())), fmt.Sprint(seen))

	api.Lock()
	defer api.Unlock()
	want := []newPull{{Title: title, Body: "    Ask @everyone", Head: "me:topic", Base: "main"}}
	w.equal("the pull requests", fmt.Sprintf("%q", api.opened), fmt.Sprintf("%q", want))
	w.equal("the trace of the sandbox's gh", w.readFile("ran"), "absent")
}
