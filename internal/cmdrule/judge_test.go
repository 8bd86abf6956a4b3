package cmdrule

import (
	"strings"
	"testing"
)

func judge(rules []Rule, args []string) Judgement { return Policy{Rules: rules}.Judge(args) }

func TestShellStrings(t *testing.T) {
	rules := []Rule{
		{Prefix: []string{"rm", "-rf"}, Decision: Forbid}, {Prefix: []string{"git"}, Decision: Allow},
		{Prefix: []string{"git", "push"}, Decision: Prompt},
	}
	for want, scripts := range map[Decision][]string{
		Forbid: {
			"rm -rf x", "ls | rm -rf x", "true && (rm -rf x)", "echo $(rm -rf x)", "echo \"`rm -rf x`\"",
			"cat <(rm -rf x)", "f() { rm -rf x; }",
			"cat <<E\n$(rm -rf x)\nE", `\r'm' "-rf" x`, "r\\\nm -rf x", "/bin/rm -rf x",
			"A=b env C=d timeout -s KILL 5 nice -n1 rm -rf x", "bash -o pipefail -lc 'rm -rf x'",
			"eval rm -rf x", "xargs -0 rm -rf", `find . -exec rm -rf {} \;`, "trap 'rm -rf x' EXIT",
			"git push; rm -rf $x", "a=$(rm -rf x)", "exec rm -rf x",
		},
		Prompt: {
			"git push", "git status && git push", "$cmd x", "rm $flags x", "git $verb", "r? -rf x", "{rm,-rf} x",
			`$'\x72m' -rf x`, "curl x | sh", "sh build.sh",
			`eval "$x"`, `sh -c "$x"`, ". ./env", "echo 'unclosed", "env -S 'rm -rf x'", "xargs rm",
			"alias a=rm", strings.Repeat("env ", 40) + "ls",
			strings.Repeat("(", 100_000),
		},
		Allow: {"git status", "git add . && /usr/bin/git commit -m \"$msg\"", "timeout 5 git log 2>&1"},
		"": {
			"rm x", "echo rm -rf x", "echo 'git push' $HOME", "./git status", "git status; make",
			"git log > file", "[ -f x ]", "command -v rm",
		},
	} {
		for _, script := range scripts {
			if got := judge(rules, []string{"sh", "-c", script}); got.Decision != want {
				t.Errorf("%.60s: got %q (%.200s), want %q", script, got.Decision, got.Reason, want)
			}
		}
	}
	if got := judge(rules[1:2], []string{"sh", "-c", "$cmd"}); got.Decision != "" || got.Trusted {
		t.Errorf("with only allow rules, what can't be judged got %+v", got)
	}
}

func TestKnownReadOnly(t *testing.T) {
	for want, scripts := range map[bool][]string{
		true: {
			"ls *.go | wc -l", "cd src && grep -rn x . 2>/dev/null", "git log -3", "sed -n 1,5p f",
			"find . -name '*.go'", "sort f | uniq -c", "echo $HOME",
		},
		false: {
			"cat a > b", "./ls", "PATH=. ls", "env LD_PRELOAD=x ls", "for PATH in .; do ls; done",
			"find . -delete", "find . $x", "sed -i s/a/b/ f", "sed -n 1p f -i",
			"sort -uo f f", "uniq a b", "git -c core.pager=x log", "git diff --output=f", "git branch new",
			"rg --pre x y", "echo $(make)", "./sh -c ls",
			"echo ${PATH:=.}", "cat </dev/tcp/example.com/80", "export PATH=.",
		},
	} {
		for _, script := range scripts {
			if got := judge(nil, []string{"sh", "-c", script}).Trusted; got != want {
				t.Errorf("%s: trusted is %t", script, got)
			}
		}
	}
}

func TestApprovalSettlesAPromptButNoForbid(t *testing.T) {
	command := []string{"git", "push"}
	for decision, want := range map[Decision]Decision{Prompt: Allow, Forbid: Forbid} {
		rules := []Rule{{Prefix: command, Decision: Allow, Approved: true}, {Prefix: command[:1], Decision: decision}}
		got, longer := judge(rules, command).Decision, judge(rules, []string{"git", "push", "-f"}).Decision
		if got != want || longer != decision {
			t.Errorf("beside %s: got %s, and %s for a longer command", decision, got, longer)
		}
	}
}

func TestFromPermission(t *testing.T) {
	for pattern, want := range map[string]Decision{
		"git push:*": Forbid, "git *": Forbid, "*": Forbid, "git push 'a b'": Forbid, "git push": "",
	} {
		rule, err := FromPermission(pattern, Forbid)
		if got := judge([]Rule{rule}, []string{"git", "push", "a b"}).Decision; err != nil || got != want {
			t.Errorf("%s: got %q, %v", pattern, got, err)
		}
	}
	for _, pattern := range []string{"git * main", "a && b", "echo $x"} {
		if _, err := FromPermission(pattern, Forbid); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}
