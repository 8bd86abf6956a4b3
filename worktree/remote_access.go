package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// access is how the user's own git reaches a source's origin.
type access struct {
	git     git
	pushURL string
}

// in returns g with the user's config and logins.
func (a access) in(g git) git {
	g.asUser = true
	return g.withEnv(a.git.env...)
}

// access adds what a local source's checkout knows beyond the user's global
// config: its own ssh command, helpers and headers, a push URL, a token in a URL.
// They are read anew each time, and passed on in the environment.
func (s Source) access(ctx context.Context) (access, error) {
	a := access{git: git{asUser: true}, pushURL: s.Origin}
	if !s.Local || !s.hasOwnOrigin() || isMissing(s.Location) {
		return a, nil
	}
	remote := "remote." + s.remoteName()
	transport := `^(credential|http|url|ssh|protocol)\.|^core\.(sshcommand|askpass)$|^` +
		regexp.QuoteMeta(remote) + `\.(url|pushurl)$`
	var lists [2][]string
	for i, g := range []git{a.git, s.user()} {
		out, err := g.output(ctx, "config", "--null", "--get-regexp", transport)
		if err != nil && !exitedWith(err, 1) {
			return a, err
		}
		lists[i] = fields(out)
	}
	global, own := lists[0], lists[1]
	var settings [][2]string
	sameOrigin, pushURL := false, ""
	for _, entry := range own {
		if at := slices.Index(global, entry); at >= 0 {
			global = slices.Delete(global, at, at+1)
			continue
		}
		key, value, valued := strings.Cut(entry, "\n")
		switch {
		case !valued:
			value = "true"
		case key == remote+".url":
			sameOrigin = sameOrigin || cleanOrigin(s.Location, value) == s.Origin
		case key == remote+".pushurl":
			pushURL = cleanOrigin(s.Location, value)
		}
		if !strings.HasPrefix(key, "remote.") {
			settings = append(settings, [2]string{key, value})
		} else if clean, login, err := splitLogin(value); err == nil && login != nil {
			settings = append(settings, [2]string{"http." + clean + ".extraHeader", login()})
		}
	}
	if sameOrigin && pushURL != "" {
		a.pushURL = pushURL
	}
	a.git = a.git.withHiddenConfig(settings...)
	return a, nil
}

// withHiddenConfig is withConfig for values that must stay off every command line. Call it once.
func (g git) withHiddenConfig(settings ...[2]string) git {
	// An unset count reads as zero, and git itself reports a malformed one.
	n, err := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	if err != nil {
		n = 0
	}
	for _, setting := range settings {
		g = g.withEnv(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, setting[1]))
		n++
	}
	return g.withEnv(fmt.Sprintf("GIT_CONFIG_COUNT=%d", n))
}

// Explain words a failure of the user's git for a sandbox to read. It leaves out
// the logins in URLs, and whatever a credential helper or a trace has printed.
func Explain(err error) string {
	text := err.Error()
	if failure, ok := errors.AsType[*gitError](err); ok {
		own := regexp.MustCompile(`(?im)^(?:(?:fatal|error|remote|ssh|batch response|error downloading object): |host key verification failed|\S+: permission denied \().*`)
		lines := own.FindAllString(strings.ReplaceAll(failure.stderr, "\r", "\n"), -1)
		text = (&gitError{failure.verb, strings.Join(lines, "\n"), failure.cause}).Error()
	}
	return regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(text, "://")
}
