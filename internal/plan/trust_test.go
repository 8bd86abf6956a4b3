package plan

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/config"
	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

const widening = "network: {allow: [theirs.test], deny: [unwanted.test]}"

func allowsTheirs(p *Plan) bool {
	return strings.Contains(fmt.Sprint(p.Box.Settings.Gateway.Allow), "theirs.test")
}

// grant runs `foundry trust`, and returns the keys that it asked about.
func (f *fixture) grant(answer error) (asked []string) {
	f.Helper()
	source, err := ParseSource(f.Context(), f.host, f.checkout)
	worktreetest.NoError(f, err)
	_, err = GrantTrust(f.Context(), f.host, source, "", func(question TrustQuestion) error {
		for _, item := range question.Items.Waiting() {
			asked = append(asked, item.Key)
		}
		return answer
	})
	f.equal("whether the error is the answer", errors.Is(err, answer), true)
	return asked
}

func TestTheFlagsGrantLastsOnlyOnceItIsStored(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: widening})
	trusted := f.plan(Request{Trust: true})
	f.equal("whether the host is allowed with --trust", allowsTheirs(trusted), true)

	p := f.plan(Request{})
	f.equal("whether it is allowed after a sandbox that was not made", allowsTheirs(p), false)
	f.wantSaid("asks for network.allow: theirs.test, which is left out until you pass --trust")
	f.equal("what the repository narrows", fmt.Sprint(p.Box.Settings.Gateway.Deny), "[unwanted.test]")

	trusted.StoreTrust(t.Context())
	f.equal("whether it is allowed once that is stored", allowsTheirs(f.plan(Request{})), true)

	f.write("app/"+config.ProjectFile, "network: {allow: [theirs.test, more.test]}")
	f.sh("git commit -qam more")
	f.equal("whether it is allowed once the repository asks for more", allowsTheirs(f.plan(Request{})), false)
}

func TestTheTrustCommandGrantsAllThatAPlanLeavesOut(t *testing.T) {
	f := newFixture(t, contents{
		config.ProjectFile: widening + "\nservices: {api: {build: .}}", "Dockerfile": "FROM base\n",
	})
	keys := []string{"network.allow", "services.api.build"}
	f.equal("what is asked", f.grant(errors.New("no")), keys)
	p := f.plan(Request{})
	f.equal("what a plan has after a no", []any{allowsTheirs(p), len(p.Box.Settings.Project.Services)}, []any{false, 0})
	f.equal("the images after a no", len(f.fake.Images), 1)

	f.equal("what is asked again", f.grant(nil), keys)
	p = f.plan(Request{})
	f.equal("whether the host is allowed after a yes", allowsTheirs(p), true)
	service := p.Box.Settings.Project.Services[0]
	f.wantIn(string(f.fake.Images[service.Image].Built.Context), "FROM base", true)
	f.equal("what is asked after a yes", f.grant(nil), []string(nil))
}

func TestASubmoduleElsewhereIsReadOnlyWithTrust(t *testing.T) {
	f := newFixture(t, nil)
	library := filepath.Join(f.dir, "private", "library")
	f.sh(`git clone -q . ` + library + `
		git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url ` + library + `
		git add .gitmodules; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm lib`)
	submodules := func() (count int) {
		seed, err := f.plan(Request{}).Seed()
		worktreetest.NoError(t, err)
		err = seed.Layout.WithSubmodules(t.Context(), seed.Mirror, func(all []worktree.Submodule) error {
			count = len(all)
			return nil
		})
		worktreetest.NoError(t, err)
		return count
	}
	f.equal("the submodules without trust", submodules(), 0)
	f.wantSaid("which your git would read as you")
	f.equal("what is asked", f.grant(nil), []string{"submodule lib"})
	f.equal("the submodules with trust", submodules(), 1)
}

func TestCommandsGoByTheBaseCommitsRules(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: `commands:
- {prefix: [rm], decision: forbid}
- {prefix: [make], decision: allow}`})
	box := f.store(Request{Name: "box"})
	rules := func() int {
		cfg, err := CommandConfig(t.Context(), box)
		worktreetest.NoError(t, err)
		return len(cfg.Commands)
	}
	f.equal("the rules without trust", rules(), 1)
	f.grant(nil)
	f.sh("git rm -q " + config.ProjectFile + "; git commit -qm later")
	f.equal("the rules with trust", rules(), 2)
	f.write("foundry/sandboxes/box/"+projectFile, `{"torn`)
	f.equal("the rules after the copy was torn", rules(), 2)
}
