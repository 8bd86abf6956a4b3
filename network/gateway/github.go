package gateway

import (
	"bytes"
	"io"
	"net/http"

	"foundry/network/githubapi"
)

const (
	// MaxInspectedBody limits the body of a write to GitHub, which must be read whole.
	MaxInspectedBody = 1 << 20
	// maxInspections bounds the memory that such bodies take.
	maxInspections = 16

	reasonGitHub = "github_policy"
)

// checkGitHub applies the GitHub policy to r, which carries its credential, and replaces its body.
func (x *exchange) checkGitHub(r *http.Request, transport http.RoundTripper) *refusal {
	if !githubapi.Covers(x.target.Host) {
		return nil
	}
	for _, name := range overrideHeaders {
		r.Header.Del(name)
	}
	if githubapi.Reads(r.Method) {
		return nil
	}
	select {
	case x.gateway.inspections <- struct{}{}:
		defer func() { <-x.gateway.inspections }()
	case <-r.Context().Done():
		return malformed(r.Context().Err())
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxInspectedBody+1))
	if err != nil {
		return malformed(err)
	}
	if len(body) > MaxInspectedBody {
		return forbidden("body_too_large", "a write to GitHub may have at most %d bytes", MaxInspectedBody)
	}
	policy := x.gateway.config.Settings.GitHub
	call := githubapi.Call{Host: x.target.Host, Method: r.Method, URI: r.URL.RequestURI(), Body: body}
	permit, err := policy.Check(call)
	for _, node := range permit.Nodes {
		if err == nil {
			err = checkOwner(policy, node, r, transport)
		}
	}
	if err != nil {
		return forbidden(reasonGitHub, "%s", x.echoes.String(err.Error()))
	}
	r.Body = io.NopCloser(bytes.NewReader(permit.Body))
	r.ContentLength, r.TransferEncoding = int64(len(permit.Body)), nil
	r.Header.Set("Content-Type", "application/json")
	r.Header.Del("Content-Encoding")
	return nil
}

// checkOwner asks GitHub, as an id doesn't tell its repository.
func checkOwner(policy githubapi.Policy, node githubapi.Node, r *http.Request, transport http.RoundTripper) error {
	query, err := githubapi.OwnerQuery(node.ID)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, r.URL.String(), bytes.NewReader(query))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": r.Header["Authorization"], "Content-Type": {"application/json"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, MaxInspectedBody))
	if err != nil {
		return err
	}
	return policy.CheckOwner(node, answer)
}
