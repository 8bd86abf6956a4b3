package plan

import (
	"fmt"
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/worktree/worktreetest"
)

func TestASandboxInAPackageGetsBothFiles(t *testing.T) {
	f := newFixture(t, contents{
		config.ProjectFile: "commands: [{prefix: [rm], decision: forbid}]\nresources: {memory: 1g}",
		"api/" + config.ProjectFile: widening + "\ncommands: [{prefix: [make], decision: forbid}]\n" +
			"resources: {memory: 2g}\nservices: {db: {build: {context: ., args: {A: private}}}}",
		"api/Dockerfile": "FROM base\nRUN echo \\\n  built\n", "api/src/main": "",
		"testdata/" + config.ProjectFile: "not: valid",
	})
	f.write("app/api/src/"+config.ProjectFile, "image: uncommitted")
	box := f.store(Request{Name: "box", Workdir: "api/src"})
	f.wantSaid("which would run outside the gateway, and is left out until you pass --trust (new)\n" +
		"it would run: RUN echo built")
	f.wantSaid("resources.memory: 2g, which is left out, as a package can't loosen")
	s, info := box.Settings, box.Describe("")
	f.equal("the rules", fmt.Sprint(s.Gateway.Deny, s.Memory>>30), "[unwanted.test] 1")
	f.equal("what is uncommitted", info.UncommittedSettings, []string{"api/src/.foundry.yaml"})
	var untrusted []string
	for _, item := range info.Untrusted {
		untrusted = append(untrusted, item.Key)
	}
	f.equal("the build as it is stored", info.Untrusted[1].Value.Value, "api/Dockerfile")
	for range 2 { // the second time from the copy
		cfg, err := CommandConfig(t.Context(), box)
		worktreetest.NoError(t, err)
		f.equal("the rules for commands", len(cfg.Commands), 2)
	}

	f.equal("what trust asks at the top", f.grant(nil), untrusted)
	p := f.plan(Request{Repo: f.checkout + "/api"})
	f.equal("what the package gets with trust", []any{allowsTheirs(p), len(p.Untrusted())}, []any{true, 0})
	f.equal("its memory with trust", p.Box.Settings.Memory, int64(1<<30))
	f.equal("whether the top gets the host", allowsTheirs(f.plan(Request{})), false)
}

func TestAMissingCredentialIsLeftOutOnlyIfItIsOptional(t *testing.T) {
	f := newFixture(t, nil)
	f.env["HAVE"] = "a-long-value"
	f.configure(`credentials:
- {env: HAVE, hosts: [a.test], optional: true}
- {env: UNSET, hosts: [b.test], optional: true}
- {env: FAILS, hosts: [c.test], optional: true, from: {command: [sh, -c, exit 1]}}`)
	p := f.plan(Request{})
	f.equal("the credentials", p.Box.Describe("").Credentials, []string{"HAVE"})
	f.wantSaid("the optional credential FAILS is left out: the command sh failed")
	f.configure("credentials: [{env: UNSET, hosts: [b.test]}]")
	f.wantRefusal(Request{}, fault.Credential, "UNSET is missing")
}
