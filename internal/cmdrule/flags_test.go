package cmdrule

import "testing"

func wantDecisions(t *testing.T, policy Policy, cases map[Decision][]string) {
	t.Helper()
	for want, scripts := range cases {
		for _, script := range scripts {
			if got := policy.Judge([]string{"sh", "-c", script}); got.Decision != want {
				t.Errorf("%s: got %q (%s), want %q", script, got.Decision, got.Reason, want)
			}
		}
	}
}

func TestFlagsMatchInAnyOrderOrGrouping(t *testing.T) {
	wantDecisions(t, Policy{Rules: []Rule{
		{Prefix: []string{"rm"}, Flags: []string{"-r|-R | --recursive", "-f|--force"}, Decision: Forbid},
		{Prefix: []string{"git", "clean"}, Flags: []string{"-fdx"}, Decision: Forbid},
		{Prefix: []string{"find"}, Flags: []string{"-delete"}, Decision: Forbid},
		{Prefix: []string{"make"}, Flags: []string{"--dry-run"}, Decision: Allow},
	}}, map[Decision][]string{
		Forbid: {
			"rm -rf x", "rm -fr x", "rm -r -f x", "rm -vRf x", "rm x -f y -r", "rm --force --recursive x",
			"rm --rec --force=yes x", "rm -rf $x", "rm $x -fr", "xargs /bin/rm -f -r", "git clean -x -df",
			"git -C a clean -ffdx", "find . -delete",
		},
		Prompt: {
			"rm $x", "rm -r *", "rm -f -*.o", "rm {-r,a.b} -f", "rm [-.]*", `rm "$x"`, "xargs rm -r",
			"rm ./$x", `rm "./$@"`, `rm ""$x`, `rm ''"$x"`, `rm "-$x"`,
		},
		Allow: {"make all --dry-run"},
		"": {
			"rm -r x", "rm -f x", "rm rf", "rm -- -rf", "rm -r -- $x", "rm *.o", "rm -r build/* old*", "rm --verbose -",
			"rm --dir --interactive", "git clean -fd", "find . -depth -ls", `find . -exec rm -f {} +`, "echo rm -rf",
			"make --dry", "make $x", "make -- --dry-run", `rm -f ./"$x"`, `rm -r "build/$x"`, `git clean -e "old $x"`,
		},
	})
}

func TestGitsOptionsDoNotHideItsSubcommand(t *testing.T) {
	wantDecisions(t, Policy{Rules: []Rule{
		{Prefix: []string{"git", "push"}, Decision: Forbid}, {Prefix: []string{"git", "log"}, Decision: Allow},
		{Prefix: []string{"git", "--bare"}, Decision: Forbid},
		{Prefix: []string{"git", "stash"}, Exact: true, Decision: Forbid},
	}}, map[Decision][]string{
		Forbid: {
			"git -C . push", "git -c a=b --no-pager -C x push origin", "git --git-dir=.git --work-tree . push",
			`git -C "$dir" push`, "git -C $dir push", "/usr/bin/git -P push", "git --bare log", "git -p stash",
			"git --exec-path=x push", "git --new push", `git --git-dir="$(pwd)/x" push`,
		},
		Prompt: {
			"git -C . $verb", "git -C $dir status", `git -C "$@" status`, "git -c alias.p=push p", "git --new x push",
			"git --config-env=alias.p=V p", "git -$x status",
		},
		"": {
			"git -C push status", `git -C "$dir" status`, "git --version", "git -C",
			"git --help push", "git -c core.pager=x log", "git -C . log", "git -p stash list", "git",
		},
	})
}

// Neither a glob that is no flag nor a rule that allows it frees what a rule without flags has always stopped.
func TestRulesWithoutFlagsRefuseWhatTheyDid(t *testing.T) {
	wantDecisions(t, Policy{Rules: []Rule{
		{Prefix: []string{"rm", "-rf"}, Decision: Forbid}, {Prefix: []string{"."}, Decision: Allow},
	}}, map[Decision][]string{Prompt: {"rm *.o", ". .venv/bin/activate", `find . -exec rm {} +`}, "": {"rm -fr x"}})
}

func TestTheSettingForWhatCannotBeJudged(t *testing.T) {
	rules := []Rule{{Prefix: []string{"git", "push"}, Decision: Forbid}, {Prefix: []string{"git"}, Decision: Allow}}
	unjudged := []string{". ./env && pytest", "$tool", "git $verb", "sh build.sh"}
	wantDecisions(t, Policy{rules, Prompt}, map[Decision][]string{Prompt: unjudged})
	wantDecisions(t, Policy{rules, Forbid}, map[Decision][]string{Forbid: unjudged, Allow: {"git log"}})
	wantDecisions(t, Policy{rules, Allow}, map[Decision][]string{"": unjudged, Forbid: {". ./env; git push"}})
	wantDecisions(t, Policy{nil, Prompt}, map[Decision][]string{"": unjudged})
	wantDecisions(t, Policy{nil, Forbid}, map[Decision][]string{Forbid: {"$tool"}, "": {"git $verb"}})
	if (Policy{rules, Allow}).Judge([]string{"sh", "-c", "git $verb"}).Trusted {
		t.Error("a rule vouched for a command that can't be judged")
	}
}

func TestFlagsAreValidated(t *testing.T) {
	for _, rule := range []Rule{
		{Flags: []string{"r"}}, {Flags: []string{"-r -f"}}, {Flags: []string{"-r|"}}, {Flags: []string{"--"}},
		{Flags: []string{"-"}}, {Flags: []string{"-r"}, Exact: true},
	} {
		if rule.Prefix, rule.Decision = []string{"rm"}, Forbid; rule.Validate() == nil {
			t.Errorf("%+v was accepted", rule)
		}
	}
}
