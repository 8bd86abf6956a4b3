package pullrequest

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"foundry/internal/fault"
	"foundry/worktree"
)

// PullRequest is one that is open, or would be. Its JSON is a contract.
type PullRequest struct {
	// Number and URL are unset until it is opened.
	Number int    `json:"number"`
	URL    string `json:"url"`
	Repo   string `json:"repo"`
	Base   string `json:"base"`
	Title  string `json:"title"`
}

// Proposal is a branch, and the pull request that it has or would get.
type Proposal struct {
	PullRequest
	host, head, body string
}

type repository struct {
	FullName      string      `json:"full_name"`
	DefaultBranch string      `json:"default_branch"`
	Parent        *repository `json:"parent"`
}

type pull struct {
	Number int    `json:"number"`
	URL    string `json:"html_url"`
	Title  string `json:"title"`
	Base   struct {
		Ref string `json:"ref"`
	} `json:"base"`
}

func (p *Proposal) become(found pull) {
	p.Number, p.URL, p.Title, p.Base = found.Number, found.URL, found.Title, found.Base.Ref
}

// Propose finds the open pull request of a branch of the source's origin, or else works out the one to open: into
// target if GitHub has that branch, and described by the messages of its commits, oldest first. It changes nothing.
func Propose(ctx context.Context, source worktree.Source, branch, target string, messages []string) (Proposal, error) {
	host, name, err := locate(ctx, source)
	if err != nil {
		return Proposal{}, err
	} else if host == "" {
		return Proposal{}, fault.New(CodeFailed, "the origin, %s, is not on GitHub", source.Origin).
			Hint("push without --pr")
	}
	if err := checkKnown(ctx, host); err != nil {
		return Proposal{}, err
	}
	origin, err := get[repository](ctx, host, "repos/"+name)
	if errors.Is(err, errNotFound) {
		return Proposal{}, fault.New(CodeFailed, "gh finds no repository %s on %s", name, host).
			Hint("`gh auth status` shows which account it uses")
	} else if err != nil {
		return Proposal{}, err
	}
	into, err := destination(ctx, source, host, origin)
	if err != nil {
		return Proposal{}, err
	}
	owner, _, _ := strings.Cut(origin.FullName, "/")
	p := Proposal{PullRequest: PullRequest{Repo: into.FullName}, host: host, head: owner + ":" + branch}
	open, err := get[[]pull](ctx, host, "repos/"+p.Repo+"/pulls?state=open&head="+url.QueryEscape(p.head))
	if len(open) > 0 {
		p.become(open[0])
	}
	if err != nil || len(open) > 0 {
		return p, err
	}
	p.Base = into.DefaultBranch
	if target != "" && target != branch && target != p.Base {
		_, err := get[struct{}](ctx, host, "repos/"+p.Repo+"/branches/"+url.PathEscape(target))
		if err == nil {
			p.Base = target
		} else if !errors.Is(err, errNotFound) {
			return p, err
		}
	}
	switch {
	case p.Repo == origin.FullName && p.Base == branch:
		return p, fault.New(fault.Refused, "a pull request can't lead from %s into itself", branch).
			Hint("push to another branch with --branch")
	case len(messages) == 0:
		return p, fault.New(fault.Refused, "the sandbox has no commits of its own to open a pull request with")
	}
	p.Title, p.body = describe(branch, messages)
	return p, nil
}

// destination returns the origin's parent if the user's checkout has a remote for that, as one has for a fork that is
// there to contribute from, and else the origin.
func destination(ctx context.Context, source worktree.Source, host string, origin repository) (repository, error) {
	if origin.Parent == nil {
		return origin, nil
	}
	for _, remote := range source.Remotes {
		itsHost, itsName, err := locate(ctx, source.Through(remote))
		if err != nil || itsHost == host && strings.EqualFold(itsName, origin.Parent.FullName) {
			return *origin.Parent, err
		}
	}
	return origin, nil
}

// Open opens the pull request. Its branch must have been pushed.
func (p *Proposal) Open(ctx context.Context) error {
	opened, err := post[pull](ctx, p.host, "repos/"+p.Repo+"/pulls", struct {
		Title string `json:"title"`
		Body  string `json:"body"`
		Head  string `json:"head"`
		Base  string `json:"base"`
	}{p.Title, p.body, p.head, p.Base})
	if err == nil {
		p.become(opened)
	}
	return err
}

// describe takes the title from the first commit. The body is one block of code, as it is posted in the user's name:
// there it mentions nobody, loads no image, and hides no text.
func describe(branch string, messages []string) (title, body string) {
	const longestTitle, longestBody = 256, 60_000 // GitHub takes 256 and 65,536 characters
	subject, text, _ := strings.Cut(strings.TrimSpace(messages[0]), "\n")
	if title = strings.Join(strings.Fields(subject), " "); title == "" {
		title = branch
	}
	if len(messages) > 1 {
		text = strings.Join(messages, "\n\n")
	}
	if text = strings.Trim(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n"); text != "" {
		body = "    " + strings.ReplaceAll(text, "\n", "\n    ")
	}
	return shorten(title, longestTitle), shorten(body, longestBody)
}

func shorten(text string, longest int) string {
	if letters := []rune(text); len(letters) > longest {
		return string(letters[:longest-1]) + "…"
	}
	return text
}
