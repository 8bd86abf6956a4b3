// Package risky knows which files of a repository could run on the host or in
// CI without anybody asking for that. It goes by names alone, and reads no file. It is not an API.
package risky

import (
	"path"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// Rule is a set of paths, and why they deserve a close look.
type Rule struct {
	// Pattern is a doublestar pattern, from the repository's top.
	Pattern string
	Reason  string
}

// The reasons that no pattern can tell.
const (
	OutsideLink = "a symlink that leads outside the repository"
	Repository  = "an embedded repository, whose settings git obeys there"
)

type ruleList []Rule

func (l *ruleList) add(reason, patterns string) {
	for pattern := range strings.FieldsSeq(patterns) {
		*l = append(*l, Rule{pattern, reason})
	}
}

// SettingsRules are the rules that name the settings of the user's
// own tools. Each pattern has just one name, since `foundry run` looks for those.
func SettingsRules() []Rule {
	var rules ruleList
	add := rules.add
	add("a shell start-up file", `**/.bashrc **/.bash_profile **/.bash_login **/.bash_logout **/.bash_aliases
		**/.profile **/.zshrc **/.zshenv **/.zprofile **/.zlogin **/.zlogout **/.cshrc **/.kshrc **/config.fish`)
	add("git hooks, which run at a commit or checkout", `**/.githooks/** **/.git-hooks/** **/.husky/** **/.lefthook/**
		**/lefthook.yml **/lefthook.yaml **/.lefthook.yml **/.pre-commit-config.yaml **/.overcommit.yml`)
	add("git settings, which choose filters and repositories to fetch", `**/.gitmodules **/.gitattributes **/.gitconfig
		**/.lfsconfig`)
	add("runs when a shell enters the folder", `**/.envrc **/.mise.toml **/mise.toml **/.rvmrc`)
	add("editor settings or tasks, which can run when the folder is opened", `**/.vscode/** **/*.code-workspace
		**/.idea/** **/.zed/** **/.devcontainer/** **/.devcontainer.json **/.exrc **/.nvim.lua **/.vimrc
		**/.dir-locals.el **/.ripgreprc`)
	add("agent or MCP settings, which can run commands", `**/.mcp.json **/.claude/** **/.codex/** **/.gemini/**
		**/.cursor/** **/.opencode/** **/opencode.json **/opencode.jsonc **/.aider.conf.yml`)
	add("foundry's own settings", `**/.foundry.yaml **/.foundry.local.yaml`)
	return rules
}

// foldedRules lists all the risky paths, in lower case. Each pattern names one file or one folder's content.
var foldedRules = sync.OnceValue(func() []Rule {
	rules := ruleList(SettingsRules())
	add := rules.add
	add("runs in CI", `.github/workflows/** .github/actions/** .gitea/workflows/** .forgejo/workflows/** .circleci/**
		.buildkite/** .gitlab-ci.yml .travis.yml .drone.yml .woodpecker.yml .woodpecker/** azure-pipelines.yml
		bitbucket-pipelines.yml **/Jenkinsfile`)
	add("can run code when dependencies are installed", `**/package.json **/.npmrc **/.yarnrc **/.yarnrc.yml
		**/.pnpmfile.cjs **/binding.gyp **/setup.py **/build.rs **/.cargo/config.toml **/Gemfile **/*.gemspec
		**/composer.json **/install.sh`)
	for i := range rules {
		rules[i].Pattern = strings.ToLower(rules[i].Pattern)
	}
	return rules
})

// Reason says why a slash-separated path from the repository's top is risky,
// or "" if it isn't. Case doesn't count, since on macOS it doesn't.
func Reason(name string) string {
	name = strings.ToLower(name)
	for _, rule := range foldedRules() {
		if doublestar.MatchUnvalidated(rule.Pattern, name) {
			return rule.Reason
		}
	}
	return ""
}

// LeadsOutside reports whether the symlink name, with the given target, may
// lead out of the repository's files or into its git directory.
func LeadsOutside(name, target string) bool {
	descended := false
	for part := range strings.SplitSeq(target, "/") {
		// In "a/..", a may be a symlink itself, so nothing can be said of where that ends.
		if part == ".." && descended || strings.EqualFold(part, ".git") {
			return true
		}
		descended = descended || part != ".." && part != "." && part != ""
	}
	end := path.Join(path.Dir(name), target)
	return path.IsAbs(target) || end == ".." || strings.HasPrefix(end, "../")
}
