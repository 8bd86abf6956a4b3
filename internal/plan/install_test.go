package plan

import (
	"testing"

	"foundry/internal/config"
	"foundry/internal/record"
)

func TestAnAutomaticInstallGivesWayToTheProjectsOwnSetUp(t *testing.T) {
	f := newFixture(t, nil)
	f.configure("setup: [my-dotfiles]")
	f.equal("beside the user's set-up", f.plan(Request{}).Box.Settings.Install.Auto, true)
	f.equal("with --no-install", f.plan(Request{NoInstall: true}).Box.Settings.Install, record.InstallSettings{})
	f.write("app/"+config.LocalFile, "setup: [make]")
	f.equal("beside the project's", f.plan(Request{}).Box.Settings.Install.Auto, false)
	f.write("app/"+config.LocalFile, "{setup: [make], install: auto}")
	f.equal("where it asks for both", f.plan(Request{}).Box.Settings.Install.Auto, true)
}

func TestACachedInstallGetsNoVariableThatMayBeSecret(t *testing.T) {
	f := newFixture(t, contents{config.ProjectFile: "env: {MODE: test, DB: committed}"})
	p := f.plan(Request{Env: []string{"DB=mine", "NPM_TOKEN=x", "GOFLAGS=-mod=mod", "BUNDLE_GEMS__TEST=a:b"}})
	f.equal("what it gets", p.Box.Settings.Install,
		record.InstallSettings{Auto: true, Variables: []string{"GOFLAGS", "MODE"}})
	f.equal("what it doesn't", p.keptFromInstall, []string{"BUNDLE_GEMS__TEST", "DB", "NPM_TOKEN"})
	for _, request := range []Request{
		{Env: []string{"PIP_INDEX_URL=https://me:password@pip.test/"}},
		{Copies: []string{f.write("settings", "") + ":/home/dev/.npmrc"}},
	} {
		f.equal("whether it is left to the sandbox", f.plan(request).Box.Settings.Install.Uncached, true)
	}
}
