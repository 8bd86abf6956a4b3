package githubapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const (
	maxTokens    = 20000
	maxMutations = 10
)

type graphQLBody struct {
	Query         string                     `json:"query"`
	Variables     map[string]json.RawMessage `json:"variables,omitempty"`
	OperationName string                     `json:"operationName,omitempty"`
}

// checkGraphQL checks every operation in the document, whichever one is chosen.
func (p Policy) checkGraphQL(data []byte) (Permit, error) {
	var body graphQLBody
	if err := json.Unmarshal(data, &body); err != nil {
		return Permit{}, errors.New("the body is not one GraphQL request")
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: body.Query}, maxTokens)
	if err != nil {
		return Permit{}, errors.New("the GraphQL query can't be parsed")
	}
	variables, err := body.normalizeVariables()
	if err != nil {
		return Permit{}, err
	}
	var permit Permit
	for _, operation := range document.Operations {
		if operation.Operation == ast.Query {
			continue
		}
		for _, selection := range operation.SelectionSet {
			field, ok := selection.(*ast.Field)
			if !ok || operation.Operation != ast.Mutation || len(permit.Nodes) == maxMutations {
				return Permit{}, p.refusal("this operation")
			}
			node, err := p.checkMutation(field, variables)
			if err != nil {
				return Permit{}, err
			}
			permit.Nodes = append(permit.Nodes, node)
		}
	}
	permit.Body, err = json.Marshal(body)
	return permit, err
}

// normalizeVariables decodes the variables, and encodes them again without repeated keys.
func (b graphQLBody) normalizeVariables() (map[string]any, error) {
	variables := map[string]any{}
	for name, raw := range b.Variables {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		var value any
		err := decoder.Decode(&value)
		if err == nil {
			b.Variables[name], err = json.Marshal(value)
		}
		if err != nil {
			return nil, err
		}
		variables[name] = value
	}
	return variables, nil
}

// mutations has the input fields of those that may be allowed. The first is the id of what it changes.
var mutations = map[string][]string{
	"addComment": {"subjectId", "body"},
	"createPullRequest": {"repositoryId", "title", "body", "baseRefName", "headRefName", "headRepositoryId",
		"draft", "maintainerCanModify"},
	"updatePullRequest": {"pullRequestId", "title", "body", "baseRefName", "maintainerCanModify", "labelIds",
		"assigneeIds", "milestoneId"},
	"markPullRequestReadyForReview": {"pullRequestId"},
	"convertPullRequestToDraft":     {"pullRequestId"},
	"requestReviews":                {"pullRequestId", "userIds", "teamIds", "botIds", "union"},
	"requestReviewsByLogin":         {"pullRequestId", "userLogins", "teamSlugs", "botLogins", "union"},
	"addLabelsToLabelable":          {"labelableId", "labelIds"},
	"removeLabelsFromLabelable":     {"labelableId", "labelIds"},
	"replaceActorsForAssignable":    {"assignableId", "actorIds", "actorLogins"},
}

// checkMutation returns what the mutation changes.
func (p Policy) checkMutation(field *ast.Field, variables map[string]any) (Node, error) {
	refused := p.refusal(fmt.Sprintf("the mutation %.60s", field.Name))
	fields, known := mutations[field.Name]
	if !known || p.Repo == "" || len(field.Arguments) != 1 || field.Arguments[0].Name != "input" {
		return Node{}, refused
	}
	if field.Name != "addComment" && !p.AllowPR {
		return Node{}, errNeedsFlag
	}
	argument := field.Arguments[0].Value
	value, err := argument.Value(variables)
	input, _ := value.(map[string]any)
	id, _ := input[fields[0]].(string)
	if repeated := len(argument.Children) > len(input); err != nil || id == "" || repeated {
		return Node{}, refused
	}
	for name := range input {
		if name != "clientMutationId" && !slices.Contains(fields, name) {
			return Node{}, refused
		}
	}
	return Node{ID: id, MustBePullRequest: fields[0] == "labelableId" || fields[0] == "assignableId"}, nil
}

// OwnerQuery returns the GraphQL request that asks which repository a node is in.
func OwnerQuery(node string) ([]byte, error) {
	id, err := json.Marshal(node)
	if err != nil {
		return nil, err
	}
	return json.Marshal(graphQLBody{
		Query: `query Owner($id: ID!) {node(id: $id) {__typename ... on Repository {nameWithOwner} ` +
			`... on RepositoryNode {repository {nameWithOwner}}}}`,
		Variables: map[string]json.RawMessage{"id": id},
	})
}

// CheckOwner reads the answer to an OwnerQuery.
func (p Policy) CheckOwner(node Node, answer []byte) error {
	type repository struct {
		NameWithOwner string `json:"nameWithOwner"`
	}
	var reply struct {
		Data struct {
			Node struct {
				repository
				Repository repository `json:"repository"`
				Type       string     `json:"__typename"`
			} `json:"node"`
		} `json:"data"`
	}
	err := json.Unmarshal(answer, &reply)
	owner := reply.Data.Node.NameWithOwner + reply.Data.Node.Repository.NameWithOwner
	if err != nil || p.Repo == "" || !strings.EqualFold(owner, p.Repo) {
		return p.refusal("a write that GitHub doesn't place in the sandbox's repository")
	}
	if node.MustBePullRequest && reply.Data.Node.Type != "PullRequest" {
		return p.refusal("labelling or assigning anything but a pull request")
	}
	return nil
}
