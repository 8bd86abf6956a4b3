package gateway

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/agent"

	"foundry/credentials"
	"foundry/network/githubapi"
	"foundry/network/relay"
)

func TestGitHubWritesReachOnlyTheOwnRepository(t *testing.T) {
	r := newRig(t)
	r.grant(githubapi.Host).Provider = credentials.GitHub
	r.config.Settings.GitHub.Repo = "me/repo"
	writes := make(chan string, 16)
	r.serve(githubapi.Host, func(w http.ResponseWriter, req *http.Request) {
		equal(t, req.Header.Get("Authorization"), "token "+realKey)
		body := string(must(io.ReadAll(req.Body)))
		switch {
		case strings.Contains(body, "query Owner") && strings.Contains(body, "MINE"):
			fmt.Fprint(w, `{"data":{"node":{"repository":{"nameWithOwner":"Me/Repo"}}}}`)
		case strings.Contains(body, "query Owner"):
			fmt.Fprint(w, `{"data":{"node":{"repository":{"nameWithOwner":"you/repo"}}}}`)
		case req.Method != http.MethodGet:
			writes <- req.URL.Path
		}
	})
	r.start()
	call := func(method, path, body string) string {
		return r.send(method, "https://api.github.com"+path, body, "Authorization", "token "+placeholder)
	}
	const comment = `{"query":"mutation($i: AddCommentInput!){addComment(input: $i){clientMutationId}}",` +
		`"variables":{"i":{"subjectId":%q,"body":"hi"}}}`
	has(t, call("PUT", "/repos/me/repo/pulls/1/merge", "{}"), "403", "comment on me/repo")
	has(t, call("POST", "/repos/me/repo/pulls", "{}"), "403", "--allow-pr")
	has(t, call("POST", "/graphql", fmt.Sprintf(comment, "YOURS")), "403")
	has(t, call("POST", "/graphql", strings.Repeat(" ", MaxInspectedBody+1)), "403", "at most")
	has(t, call("GET", "/repos/you/repo", ""), "200")
	equal(t, len(writes), 0)
	has(t, call("POST", "/graphql", fmt.Sprintf(comment, "MINE")), "200")
	has(t, call("POST", "/repos/me/repo/issues/1/comments", `{"body":"hi"}`), "200")
	equal(t, len(writes), 2)
}

const anthropicStream = `event: message_start
data: {"message":{"usage":{"input_tokens":100,"cache_read_input_tokens":2000,` +
	`"cache_creation":{"ephemeral_5m_input_tokens":7},"output_tokens":1}}}

data: {"delta":{"text":"\"usage\":{\"output_tokens\":99999}"}}

data: {"usage":{"output_tokens":45}}

`

func TestTheMeterReadsEachProviderHoweverTheReplyIsCut(t *testing.T) {
	for reply, want := range map[string]int64{
		anthropicStream: 2145,
		`{"usage": {"prompt_tokens": 10, "completion_tokens": 25, "total_tokens": 35}}`: 35,
		`data: {"usage":null}` + "\n\n" +
			`data: {"usage":{"input_tokens":12,"output_tokens":30,"total_tokens":42}}`: 42,
		`[{"usageMetadata": {"totalTokenCount": 8}}, ` +
			`{"usageMetadata": {"promptTokenCount": 8, "totalTokenCount": 19}}]`: 19,
		`{"input_tokens": 500}`: 0,
	} {
		for size := 1; size <= len(reply); size++ {
			var spent int64
			m := meter{spend: func(tokens int64) { spent += tokens }}
			for rest := reply; rest != ""; rest = rest[min(size, len(rest)):] {
				must(m.Write([]byte(rest[:min(size, len(rest))])))
			}
			equal(t, spent, want)
		}
	}
}

func TestTheTokenBudgetCountsOnFromAnEarlierGateway(t *testing.T) {
	r := newRig(t)
	r.grant("api.test").Provider = credentials.Anthropic
	r.config.Settings.MaxTokens, r.config.Usage.Tokens = 3000, 1000
	api := r.serve("api.test", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, anthropicStream) })
	r.start()
	has(t, r.send(http.MethodPost, "https://api.test", "{}", "X-Api-Key", placeholder), "200 OK "+anthropicStream)
	has(t, r.send(http.MethodPost, "https://api.test", "{}", "X-Api-Key", placeholder),
		"402", "used 3145 tokens, and its budget is 3000")
	api.saw(t, 1)
}

func TestTheSSHAgentOnlyListsAndSigns(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.config.Settings.SSHAgent, r.config.Addresses.SSHAgent = true, filepath.Join(dir, "in")
	r.hostEnv["SSH_AUTH_SOCK"] = filepath.Join(dir, "out")
	keyring := agent.NewKeyring()
	key := agent.AddedKey{PrivateKey: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	check(t, keyring.Add(key))
	listener := must(net.Listen("unix", r.hostEnv["SSH_AUTH_SOCK"]))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			equal(t, agent.ServeAgent(keyring, conn), io.EOF)
			relay.Hangup(conn)
		}
	}()
	r.start()
	conn := must(net.Dial("unix", r.at.SSHAgent))
	defer relay.Hangup(conn)
	inside := agent.NewClient(conn)
	if inside.RemoveAll() == nil || inside.Add(key) == nil || inside.Lock([]byte("word")) == nil {
		t.Error("the agent could be changed")
	}
	public := must(inside.List())[0]
	check(t, public.Verify([]byte("data"), must(inside.Sign(public, []byte("data")))))
}
