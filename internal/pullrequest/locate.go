package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"foundry/internal/hostprogram"
	"foundry/network/githubapi"
	"foundry/worktree"
)

// locate returns the host and the OWNER/NAME of a source's origin, or nothing if that can't be on GitHub.
func locate(ctx context.Context, source worktree.Source) (host, name string, err error) {
	url := source.GuestURL()
	if name := githubapi.RepoOf(url); name != "" {
		return publicHost, name, nil
	}
	parts := regexp.MustCompile(`^https://(\w[\w.-]*)/([\w-]+/[\w.-]+)\.git$`).FindStringSubmatch(url)
	if parts == nil {
		return "", "", nil
	}
	endpoint, err := transport.NewEndpoint(source.Origin)
	if err != nil || endpoint.Protocol == "file" {
		return "", "", err
	}
	host, name = parts[1], parts[2]
	if endpoint.Protocol != "ssh" {
		return host, name, nil
	}
	actual, err := sshHostName(ctx, endpoint.Host)
	if githubapi.RepoOf("https://"+actual+"/"+name) != "" {
		host = publicHost
	}
	return host, name, err
}

// sshHostName returns the host for which a name stands in the user's ssh config. It connects to nothing.
func sshHostName(ctx context.Context, alias string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("ssh gave no answer"))
	defer cancel()
	output, err := hostprogram.Run(ctx, os.Environ(), nil, "ssh", "-G", "--", alias)
	if err != nil {
		return "", fmt.Errorf("look up %s in your ssh config: %w\n%s", alias, err, output.Stderr)
	}
	for line := range strings.Lines(string(output.Stdout)) {
		if actual, found := strings.CutPrefix(line, "hostname "); found {
			return strings.TrimSpace(actual), nil
		}
	}
	return alias, nil
}
