package commands

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/state"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestApp() *cli.App {
	env := newEnv(Build{}, terminal.Streams{Getenv: os.Getenv})
	return newApp(env, allCommands(env))
}

// foundry runs a command line in this process, with no terminal and no engine.
func foundry(t *testing.T, home state.Home, words ...string) (code int, stdout, stderr string) {
	t.Helper()
	dir := t.TempDir()
	out, err := os.Create(filepath.Join(dir, "out"))
	check(t, err)
	errOut, err := os.Create(filepath.Join(dir, "err"))
	check(t, err)
	env := newEnv(Build{}, terminal.Streams{Out: out, Err: errOut, Getenv: os.Getenv})
	env.Host = func() (*record.Host, error) {
		if home == "" {
			return nil, errors.New("there is no home")
		}
		return newHost(home, os.Getenv, nil), nil
	}
	code = finish(t.Context(), env, runApp(t.Context(), env, newApp(env, allCommands(env)), words))
	read := func(f *os.File) string {
		text, err := os.ReadFile(f.Name())
		check(t, errors.Join(err, f.Close()))
		return string(text)
	}
	return code, read(out), read(errOut)
}

func TestAWrongCommandLineExitsWith2AndSaysWhatIsRight(t *testing.T) {
	const stopUsage = "usage: foundry stop NAME...|--all [flags] (see `foundry help stop`)"
	for line, want := range map[string][2]string{
		"lsit":                   {`"lsit" is not a command`, "did you mean `foundry list`?"},
		"help xyzzy":             {`"xyzzy" is not a command`, "`foundry help` lists the commands"},
		"__manul":                {`"__manul" is not a command`, "`foundry help` lists the commands"},
		"stop":                   {"stop needs either names or --all", stopUsage},
		"stop a --all":           {"stop needs either names or --all", stopUsage},
		"start":                  {"start needs more arguments", "usage: foundry start"},
		"stop a --grace":         {"--grace needs a value", stopUsage},
		"stop a --grac 1s":       {"stop has no flag --grac", "did you mean --grace?"},
		"stop a --grace=x":       {`--grace: "x" is not a duration`, "write a number and a unit"},
		"rm -fx a":               {"destroy has no flag -fx", "usage: foundry destroy"},
		"ls a":                   {"list takes no arguments, and got 1", "usage: foundry list"},
		"list --watch -q":        {"--watch takes no --trash, --quiet or --json", "usage: foundry list"},
		"config get a b":         {"config get takes at most 1 argument, and got 2", "(see `foundry help config get`)"},
		"preset -- rm big":       {"rm must come right after preset", "usage: foundry preset"},
		"exec a --":              {"exec needs a command", "usage: foundry exec"},
		"run --sandbox=x -- ls":  {`--sandbox: "x" is not one of`, "usage: foundry run"},
		"new --last --preset p":  {"start from either a preset or the last command line", "usage: foundry new"},
		"policy":                 {"policy has one subcommand, check", "usage: foundry policy check"},
		"attach --json":          {"attach has no flag --json", "usage: foundry attach"},
		"completion powershell":  {`there is no completion for the shell "powershell"`, "bash|zsh|fish"},
		"merge a --branch -m hi": {"--branch makes no commit", "usage: foundry merge"},
	} {
		code, _, stderr := foundry(t, "", strings.Fields(line)...)
		message, hint, _ := strings.Cut(stderr, "\nhint: ")
		if code != exitUsage || !strings.HasPrefix(message, "foundry: "+want[0]) || !strings.Contains(hint, want[1]) {
			t.Errorf("%s: exited %d:\n%s", line, code, stderr)
		}
	}
}

func TestAnErrorIsJSONWhenFoundryItselfIsAskedForJSON(t *testing.T) {
	for line, want := range map[string]string{
		"--json lsit": "usage", "stop --nope --json": "usage", "stop --json": "usage", "--json status a": "failed",
		"config --json get image": "failed",
		"status a --json=false":   "", "exec a -- ls --json": "", "exec a ls --json": "", "lsit -- --json": "",
	} {
		code, stdout, _ := foundry(t, "", strings.Fields(line)...)
		var got struct{ Error jsonError }
		if stdout != "" {
			check(t, json.Unmarshal([]byte(stdout), &got))
		}
		if code == 0 || string(got.Error.Code) != want {
			t.Errorf("%s: exited %d, and printed %q", line, code, stdout)
		}
	}
}
