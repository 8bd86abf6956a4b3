package jail

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"foundry/internal/confine/files"
)

// bansWriting reads the rules with patterns back from a profile's text, and applies them.
func bansWriting(t *testing.T, profile, path string) bool {
	rules := strings.Split(profile, "(deny file-write* file-link (require-all (require-any")[1:]
	for _, rule := range rules {
		var matched, excepted bool
		for line := range strings.Lines(rule) {
			code, texts := readScheme(line)
			if len(texts) == 0 {
				continue
			}
			matches := regexp.MustCompilePOSIX(texts[0]).MatchString(path)
			switch {
			case strings.HasPrefix(code, "  (regex "):
				matched = matched || matches
			case strings.HasPrefix(code, "  (require-not (regex "):
				excepted = excepted || matches
			default:
				t.Fatalf("a rule follows the bans, and would win: %s", line)
			}
		}
		if matched && !excepted {
			return true
		}
	}
	return false
}

func TestSeatbeltDeniesGuardedNamesThatDoNotExistYet(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// The folder's own path has a guarded name, and characters that mean something in a pattern.
	dir := filepath.Join(top, ".claude", `a+b (1) "c"`)
	if err := os.MkdirAll(dir+"/cache", 0o700); err != nil {
		t.Fatal(err)
	}
	guard, err := files.NewGuard(t.Context(), files.Rules{
		AllowWrite: []files.Pattern{{Path: dir}}, Unsearched: []string{dir + "/cache"},
		Secret: []files.Pattern{{Path: dir + "/.ssh"}},
		DenyWrite: []files.Pattern{
			{Path: dir + "/conf/prod"}, {Path: dir, Glob: "**/*.{key,pem}"}, {Path: dir, Glob: "v[!0-4]?"},
		},
	}, dir, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	profile := Seatbelt(guard.Layout, SeatbeltOptions{Bans: guard.Bans()})
	if code, _ := readScheme(profile); strings.Count(code, "(") != strings.Count(code, ")") {
		t.Errorf("the brackets don't pair:\n%s", profile)
	}
	for want, names := range map[bool]string{
		true: `.envrc a/b/.ENVRC .vscode a/.vscode/tasks.json x.code-workspace .foundry.yaml .git a/.git .git/config
			.GIT/Hooks/pre-push .git/commondir .git/modules/a/b/config .git/worktrees/w/config.worktree
			node_modules/x/.git node_modules/x/.git/config conf/prod conf/prod/a .ssh/config a.key b/c.pem v5x`,
		false: `main.go config hooks/use.js a.envrc .envrc.bak .github/x .git/index .git/refs/heads/config
			.git/objects/ab/c
			.git/modules/a/refs/heads/config .git/worktrees/w/HEAD node_modules/x/.vscode/a cache/x/.envrc cache/x/.git
			conf/production a.keys v4x v5xy ../other/.envrc`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := bansWriting(t, profile, filepath.Join(dir, name)); got != want {
				t.Errorf("%s: banned is %t", name, got)
			}
		}
	}
}

func TestSeatbeltOpensTrustdOnlyOnRequest(t *testing.T) {
	for _, allow := range []bool{false, true} {
		profile := Seatbelt(files.Layout{}, SeatbeltOptions{AllowTrustd: allow})
		if strings.Contains(profile, `(allow mach-lookup (global-name "com.apple.trustd.agent"))`) != allow {
			t.Errorf("with %t the profile is:\n%s", allow, profile)
		}
	}
}
