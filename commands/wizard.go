package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/preset"
	"foundry/internal/terminal"
	"foundry/network"
	"foundry/state"
)

// wizard asks for the command line of a `new`, and then whether to run it.
func wizard(ctx context.Context, env *Env) (line preset.Line, err error) {
	host, err := env.Host()
	if err != nil {
		return line, err
	}
	settings, err := host.UserConfig()
	if err != nil {
		return line, err
	}
	here := ""
	if source, err := plan.ParseSource(ctx, host, "."); err == nil {
		here = "this one, " + source.Name
	}
	env.printer.Sayf("A new sandbox. Enter takes the answer in brackets, and Ctrl-C leaves.")
	for _, q := range []wizardQuestion{
		{"Repository (owner/repo, URL or path)", here, func(answer string) error {
			if answer == "" && here == "" {
				return fault.New(fault.Usage, "this folder is no repository, so name one")
			}
			repo, err := expandHome(env, cmp.Or(answer, "."))
			if line.Args = []string{repo}; err == nil {
				_, err = plan.ParseSource(ctx, host, repo)
			}
			return err
		}},
		{"Branch", "a fresh one", addUnlessEmpty(&line.Args, "", git.CheckBranch)},
		{"Run (claude, codex, gemini or any command)", "a shell", func(answer string) (err error) {
			line.Command, err = commandWords(answer)
			return err
		}},
		{"Network (limited, host-only or none)", string(settings.Network.Mode),
			addUnlessEmpty(&line.Flags, "--network=", func(mode string) error {
				_, err := network.ParseMode(mode)
				return err
			})},
		{"Save as a preset named", "don't save", addUnlessEmpty(&line.Flags, "--save-as=", preset.CheckName)},
	} {
		if err := q.ask(ctx, env); err != nil {
			return line, err
		}
	}
	env.printer.Line("\nAs a command: " + env.printer.PaintErr(terminal.Green, terminal.Escape(line.String())))
	answer, err := env.prompter.Ask(ctx, "Make it? [Y/n]")
	if err == nil && !slices.Contains([]string{"", "y", "yes"}, strings.ToLower(answer)) {
		err = terminal.ErrDeclined
	}
	return line, err
}

type wizardQuestion struct {
	// fallback describes what an empty answer means.
	text, fallback string
	// take adds an answer to the command line, or says what is wrong with it.
	take func(answer string) error
}

// ask repeats the question until the answer can be used.
func (q wizardQuestion) ask(ctx context.Context, env *Env) error {
	if q.fallback != "" {
		q.text += " " + env.printer.PaintErr(terminal.Faint, "["+terminal.Escape(q.fallback)+"]")
	}
	for {
		answer, err := env.prompter.Ask(ctx, q.text+":")
		if err != nil {
			return err
		}
		if err = q.take(answer); err == nil {
			return nil
		}
		env.printer.Error(err)
	}
}

func addUnlessEmpty(words *[]string, prefix string, check func(string) error) func(string) error {
	return func(answer string) (err error) {
		if answer != "" {
			if err = check(answer); err == nil {
				*words = append(*words, prefix+answer)
			}
		}
		return err
	}
}

// expandHome does for a typed path what a shell would have done.
func expandHome(env *Env, path string) (string, error) {
	if !strings.HasPrefix(path, "~") {
		return path, nil
	}
	home, err := state.UserHome(env.Getenv)
	return hostpath.Base{Dir: ".", Home: home}.Abs(path), err
}

// commandWords splits a typed command at spaces and quotes. What takes more of
// a shell than that is left to the sandbox's.
func commandWords(typed string) ([]string, error) {
	if strings.ContainsAny(typed, "$`|&;<>()*?~{") {
		return []string{"sh", "-c", typed}, nil
	}
	words, err := shell.Fields(typed, func(string) string { return "" })
	if err != nil {
		return nil, fault.New(fault.Usage, "that is not a command: %w", err)
	}
	return words, nil
}
