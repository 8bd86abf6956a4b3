package plan

import (
	"os"
	"strings"
	"testing"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/worktree/worktreetest"
)

func TestADryRunChangesNothing(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: "{workdir: api, services: {db: {image: db}}}", "api/main.go": ""})
	f.write("user/.config/foundry/config.yaml", "")
	worktreetest.NoError(t, os.RemoveAll(string(f.host.Home)))
	request := Request{Repo: f.checkout, Branch: "fix", Copies: []string{f.write("notes", "") + ":notes"}}
	preview, err := DryRun(t.Context(), f.host, request)
	worktreetest.NoError(t, err)
	f.equal("the sandbox", []any{preview.Name, preview.Status, preview.Workdir, preview.Base},
		[]any{"app-fix", record.Planned, "/workspace/api", f.sh("git rev-parse HEAD")})
	f.equal("whether the image is the default one", strings.HasPrefix(preview.Image, "foundry-sandbox:"), true)
	f.equal("the copy", preview.Copies[0].Target, "/workspace/notes")
	f.equal("whether there is a home", safefs.Exists(string(f.host.Home)), false)
	f.equal("the images", len(f.fake.Images), 1)

	f.write("foundry/worktrees/app-fix/kept", "")
	preview, err = DryRun(t.Context(), f.host, request)
	f.equal("the name beside a kept worktree", []any{preview.Name, err}, []any{"app-fix-2", nil})

	request.Repo = "file://" + f.checkout
	preview, err = DryRun(t.Context(), f.host, request)
	f.equal("the folder without a fetch", []any{preview.Workdir, err}, []any{"/workspace", nil})
	f.wantSaid("the repository is not fetched yet")
}

func TestAFanOutStartsAllFromOneCommit(t *testing.T) {
	f := newFixture(t, nil)
	head := f.sh("git branch taken-2; git rev-parse HEAD")
	fanOut := func(name, branch string) (each []string, err error) {
		requests, err := FanOut(t.Context(), f.host, Request{Repo: f.checkout, Name: name, Branch: branch}, 2)
		for _, request := range requests {
			f.equal("the commit", request.From, head)
			each = append(each, request.Name+"@"+request.Branch)
		}
		return each, err
	}
	each, err := fanOut("box", "")
	f.equal("the requests with a name", []any{each, err}, []any{[]string{"box-1@", "box-2@"}, nil})
	each, err = fanOut("", "fix")
	f.equal("the requests with a branch", []any{each, err}, []any{[]string{"@fix-1", "@fix-2"}, nil})

	_, err = fanOut("", "taken")
	f.wantError(err, fault.Exists, "already has a branch taken-2")
	_, err = fanOut(strings.Repeat("n", 62), "")
	f.wantError(err, fault.Usage, "not a valid sandbox name")
	f.store(Request{Name: "box-2"})
	_, err = fanOut("box", "")
	f.wantError(err, fault.Exists, "box-2")
}
