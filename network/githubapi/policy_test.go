package githubapi

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// needs returns the least policy that allows a call.
func needs(call Call) string {
	for i, policy := range []Policy{{}, {Repo: "me/repo"}, {Repo: "me/repo", AllowPR: true}} {
		if _, err := policy.Check(call); err == nil {
			return []string{"nothing", "repo", "flag"}[i]
		}
	}
	return "never"
}

func TestREST(t *testing.T) {
	for line, want := range map[string]string{
		`POST /repos/Me/Repo/issues/1/comments {"body":"x"}`:               "repo",
		`POST /repos/me/repo/pulls/1/comments/2/replies {"body":"x"}`:      "repo",
		`POST /repos/me/repo/pulls {"title":"x"}`:                          "flag",
		`PATCH /repos/me/repo/pulls/1 {"title":"x"}`:                       "flag",
		`PATCH /repos/me/repo/pulls/1 {"state":"closed"}`:                  "never",
		`PATCH /repos/me/repo/pulls/1?state=closed {}`:                     "never",
		`POST /repos/me/repo/pulls/1/requested_reviewers {"reviewers":[]}`: "flag",
		`DELETE /repos/me/repo/pulls/1/requested_reviewers {}`:             "flag",
		`DELETE /repos/me/other/pulls/1/requested_reviewers {}`:            "never",
		`POST /repos/me/repo/issues/1/labels {"labels":["x"]}`:             "never",
		`PUT /repos/me/repo/pulls/1/merge {}`:                              "never",
		`POST /repos/me/repo/pulls/1/reviews {"event":"APPROVE"}`:          "never",
		`POST /repos/me/repo/issues/1/comments/../../../hooks {}`:          "never",
		`POST /repos/me/repo/issues/1/comments {"_method":"DELETE"}`:       "never",
		`POST /repos/me/repo2/issues/1/comments {}`:                        "never",
		`POST /repos//issues/1/comments {}`:                                "never",
		`POST /repos/me/repo/git/refs {}`:                                  "never",
		`PUT /repos/me/repo/contents/a {}`:                                 "never",
		`POST /repos/me/repo/releases {}`:                                  "never",
		`PUT /repos/me/repo/actions/secrets/A {}`:                          "never",
		`DELETE /repos/me/repo {}`:                                         "never",
		`POST /gists {}`:                                                   "never",
		`POST /graphql?query=mutation {"query":"{a}"}`:                     "never",
	} {
		parts := strings.Fields(line)
		if got := needs(Call{Host, parts[0], parts[1], []byte(parts[2])}); got != want {
			t.Errorf("%s needs %s, want %s", line, got, want)
		}
	}
}

func graphQL(body string) Call { return Call{Host, "POST", "/graphql", []byte(body)} }

func TestGraphQL(t *testing.T) {
	for query, want := range map[string]string{
		`{viewer{login}} # mutation`:                                                        "nothing",
		`query Q{search(query:"mutation{x}"){a}}`:                                           "nothing",
		`mutation{addComment(input:{subjectId:"I",body:"x"}){a}}`:                           "repo",
		`mutation{createPullRequest(input:{repositoryId:"R",draft:true}){a}}`:               "flag",
		`mutation{updatePullRequest(input:{pullRequestId:"P",state:CLOSED})}`:               "never",
		`mutation{addComment:mergePullRequest(input:{subjectId:"I"}){a}}`:                   "never",
		`mutation{addComment(input:{subjectId:"I",subjectId:"J"}){a}}`:                      "never",
		`mutation($i:ID="I"){addComment(input:{subjectId:$i}){a}}`:                          "never",
		`query A{a} mutation B{deleteRef(input:{refId:"R"}){a}}`:                            "never",
		`mutation{...F} fragment F on Mutation{deleteRef{a}}`:                               "never",
		"#\rmutation{addPullRequestReview(input:{event:APPROVE}){a}}":                       "never",
		`subscription{addComment(input:{subjectId:"I"})}`:                                   "never",
		`mutation{requestReviews(input:{pullRequestId:"P",union:true}){a}}`:                 "flag",
		`mutation{addLabelsToLabelable(input:{labelableId:"P"}){a}}`:                        "flag",
		`mutation{replaceActorsForAssignable(input:{assignableId:"P",agentAssignment:{}})}`: "never",
		`mutation{`: "never",
	} {
		body, err := json.Marshal(graphQLBody{Query: query})
		if got := needs(graphQL(string(body))); err != nil || got != want {
			t.Errorf("%s needs %s, want %s (%v)", query, got, want, err)
		}
	}
}

func TestOnlyAPullRequestOfTheOwnRepositoryTakesLabels(t *testing.T) {
	policy := Policy{Repo: "me/repo", AllowPR: true}
	permit, err := policy.Check(graphQL(`{"query":"mutation{addLabelsToLabelable(input:{labelableId:\"N\"}){a}}"}`))
	if err != nil {
		t.Fatal(err)
	}
	for node, want := range map[string]bool{
		`"__typename":"PullRequest","repository":{"nameWithOwner":"me/repo"}`:  true,
		`"__typename":"PullRequest","repository":{"nameWithOwner":"you/repo"}`: false,
		`"__typename":"Issue","repository":{"nameWithOwner":"me/repo"}`:        false,
	} {
		if err := policy.CheckOwner(permit.Nodes[0], []byte(`{"data":{"node":{`+node+`}}}`)); (err == nil) != want {
			t.Errorf("%s: %v", node, err)
		}
	}
}

func FuzzWhatIsSentIsWhatWasChecked(f *testing.F) {
	f.Add(`{"query":"mutation{deleteRef}","Query":"{a}"}`)
	f.Add(`{"query":"mutation($i:I){addComment(input:$i){a}}","variables":{"i":{"subjectId":"A","subjectId":"B"}}}`)
	f.Add(`[{"query":"{a}"}]`)
	f.Fuzz(func(t *testing.T, body string) {
		policy := Policy{Repo: "me/repo", AllowPR: true}
		first, err := policy.Check(graphQL(body))
		if err != nil {
			return
		}
		again, err := policy.Check(graphQL(string(first.Body)))
		if err != nil || !bytes.Equal(first.Body, again.Body) || !slices.Equal(first.Nodes, again.Nodes) ||
			bytes.Contains(first.Body, []byte(`{"subjectId":"A","subjectId"`)) {
			t.Errorf("%s became %s: %v", body, first.Body, err)
		}
	})
}
