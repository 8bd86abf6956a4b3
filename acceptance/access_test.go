//go:build acceptance

package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

// fakeGitHub answers what gh asks before and during a comment or a pull request in owner/app.
func fakeGitHub(rw http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	rw.Header().Set("Content-Type", "application/json")
	switch query := string(body); {
	case err != nil:
		http.Error(rw, err.Error(), http.StatusBadRequest)
	case r.Host == "storage.test":
		fmt.Fprint(rw, "the log")
	case strings.HasSuffix(r.URL.Path, "/logs"):
		http.Redirect(rw, r, "https://storage.test/log?signature=1", http.StatusFound)
	case strings.Contains(query, "query Owner"):
		fmt.Fprint(rw, `{"data":{"node":{"__typename":"PullRequest","nameWithOwner":"owner/app"}}}`)
	case strings.Contains(query, "RepositoryLabelList"):
		fmt.Fprint(rw, `{"data":{"repository":{"labels":{"nodes":[{"id":"L_1","name":"bug"}]}}}}`)
	case strings.Contains(query, "PullRequestByNumber"):
		fmt.Fprint(rw, `{"data":{"repository":{"pullRequest":{"id":"PR_1","number":1,
			"url":"https://github.com/owner/app/pull/1"}}}}`)
	case strings.Contains(query, "addComment"):
		fmt.Fprint(rw, `{"data":{"addComment":{"commentEdge":{"node":{"url":"the comment"}}}}}`)
	case strings.Contains(query, "createPullRequest"):
		fmt.Fprint(rw, `{"data":{"createPullRequest":{"pullRequest":{"id":"PR_1","url":"the pull request"}}}}`)
	case strings.Contains(query, `"mutation`), strings.Contains(query, "ProjectItems"):
		fmt.Fprint(rw, `{"data":{}}`)
	case r.URL.Path == "/graphql":
		fmt.Fprint(rw, `{"data":{"repository":{"id":"R_1","name":"app","owner":{"login":"owner"},
			"hasIssuesEnabled":true,"viewerPermission":"WRITE","defaultBranchRef":{"name":"main"},
			"pullRequests":{"nodes":[]},"issue":{"__typename":"Issue","id":"I_1","number":1,"url":"the issue"}}}}`)
	default:
		fmt.Fprint(rw, `{"login":"someone"}`)
	}
}

func TestGhReadsCommentsAndNeedsAFlagForPullRequests(t *testing.T) {
	w := newWorld(t)
	api := w.serveHosts(http.HandlerFunc(fakeGitHub), "  allow: ['group:github']\ngithub: {token: gh}",
		"api.github.com", "github.com", "storage.test")
	w.write("home/.config/gh/hosts.yml",
		"github.com: {user: someone, oauth_token: the-hosts-login, users: {someone: {oauth_token: the-hosts-login}}}")
	w.write("home/.config/gh/config.yml", `version: "1"`)
	w.tool("gh")
	repo := w.repo("app")
	w.in(repo).git("remote", "add", "origin", "git@github.com:owner/app.git")
	plain, author := w.create(repo, w.toolMount("gh")), w.create(repo, w.toolMount("gh"), "--allow-pr")

	w.equal("a read", w.sh(plain.Name, "gh api user --jq .login"), "someone")
	w.equal("the token", api.last(w).Header.Get("Authorization"), "token the-hosts-login")
	w.equal("a comment", w.sh(plain.Name, "gh issue comment 1 --body hello"), "the comment")
	const create = "gh pr create --head topic --base main --title T --body B"
	w.contains("a pull request with the flag", w.sh(author.Name, create), "the pull request")
	w.contains("one with reviewers and labels",
		w.sh(author.Name, create+" --reviewer ann,owner/team --label bug --assignee ann"), "the pull request")
	w.contains("an edit of those", w.sh(author.Name,
		"gh pr edit 1 --add-label bug --add-reviewer bob --remove-reviewer ann --add-assignee bob"), "pull/1")
	w.equal("a log", w.sh(plain.Name, "gh api repos/owner/app/actions/jobs/1/logs"), "the log")
	w.equal("what its storage host is sent", api.last(w).Header.Get("Authorization"), "")
	w.wantBlocked(plain, api, "curl -sS 'https://storage.test/log?signature=1'", "403")
	w.contains("one without it", w.sh(plain.Name, create+" 2>&1 || true"), "--allow-pr")
	w.wantBlocked(plain, api, "gh api repos/owner/app/pulls -f title=T", "--allow-pr")
	w.contains("a page of GitHub", w.sh(plain.Name, "curl -fsS https://github.com/owner/other"), "someone")
	elsewhere := w.create(w.repo("local"), "--allow", "github.com")
	w.wantBlocked(elsewhere, api, "git push https://me:mine@github.com/owner/other HEAD", "only to its own origin")
	for _, call := range []string{
		"-X PUT repos/owner/app/pulls/1/merge", "repos/owner/app/pulls/1/reviews -f event=APPROVE",
		"repos/owner/other/issues/1/comments -f body=B",
		`graphql -f query='mutation {mergePullRequest(input: {pullRequestId: "PR_1"}) {clientMutationId}}'`,
	} {
		w.wantBlocked(author, api, "gh api "+call, "is refused")
	}
}

func TestCredentialsRotateAndBudgetsHold(t *testing.T) {
	w := newWorld(t)
	api := w.serveHosts(reply(`{"usage":{"input_tokens":400,"output_tokens":200}}`), "", "api.anthropic.com")
	w.setenv("ANTHROPIC_API_KEY", "the-first-key")
	box := w.create(w.repo("app"), "--max-tokens", "1k")
	const call = `curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" -d {} https://api.anthropic.com/v1/messages`

	w.contains("a refresh without the key", w.with("ANTHROPIC_API_KEY", "").try("refresh-credentials", box.Name).stderr,
		"ANTHROPIC_API_KEY is missing")
	w.sh(box.Name, call)
	w.equal("the key after that", api.last(w).Header.Get("X-Api-Key"), "the-first-key")
	w.with("ANTHROPIC_API_KEY", "the-second-key").foundry("refresh-credentials", "--all")
	w.sh(box.Name, call)
	w.equal("the refreshed key", api.last(w).Header.Get("X-Api-Key"), "the-second-key")
	w.equal("the gateway", fmt.Sprint(w.status(box.Name).GatewayPID), fmt.Sprint(box.GatewayPID))

	w.foundry("stop", box.Name, "--grace", "0s")
	w.contains("the status", w.foundry("status", box.Name), "1200 of 1000")
	w.wantBlocked(box, api, call, "its budget is 1000")
}

func TestExposedCredentialsAreStoredNowhere(t *testing.T) {
	w := newWorld(t)
	w.setenv("OPENAI_API_KEY", "the-real-key")
	w.contains("the warning", w.try("new", w.repo("app"), "--name", "box", "--no-isolate-credentials").stderr,
		"not isolated")
	w.equal("the key inside", w.sh("box", "printenv OPENAI_API_KEY"), "the-real-key")
	w.contains("the list", w.foundry("list"), "not isolated")
	if r := w.run("grep", "-rlD", "skip", "the-real-key", string(w.home)); r.code != 1 {
		t.Errorf("want the key in no file: %s", r)
	}
	w.lacks("what the engine has stored", w.engine().describe(w.status("box").Container), "the-real-key")
}

func TestTheSSHAgentSignsAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.contains("--with-ssh with no agent", w.try("new", w.repo("app"), "--with-ssh").stderr, "SSH_AUTH_SOCK")
	w.setenv("SSH_AUTH_SOCK", w.path("agent"))
	agent := w.start(w.command("ssh-agent", "-D", "-a", w.path("agent")))
	defer agent.wait()
	defer agent.signal(syscall.SIGTERM)
	w.eventually("the agent", func() bool { _, err := os.Stat(w.path("agent")); return err == nil })
	w.must("sh", "-ec", "ssh-keygen -q -t ed25519 -N '' -C mine -f key; ssh-add -q key")
	w.contains("the warning", w.try("new", w.path("app"), "--name", "box", "--with-ssh").stderr,
		"bypasses the push policy")

	const sign = "ssh-add -L >/tmp/key.pub; echo text | ssh-keygen -Y sign -n file -f /tmp/key.pub"
	w.contains("a signature", w.sh("box", sign), "SSH SIGNATURE")
	w.contains("removing the keys", w.sh("box", "ssh-add -D 2>&1 || true"), "Failed")
	w.contains("the host's agent", w.must("ssh-add", "-l"), "mine")
}
