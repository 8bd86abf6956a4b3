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

// A question is one step of the wizard. take adds an answer, which may be empty, to the command line.
type question struct {
	text, fallback string
	take           func(answer string) error
}

// wizard asks for the command line of a `new`.
func wizard(ctx context.Context, env *Env) (line preset.Line, err error) {
	questions, err := questions(ctx, env, &line)
	if err != nil {
		return line, err
	}
	env.printer.Sayf("A new sandbox. Enter takes the answer in brackets, and Ctrl-C leaves.")
	for _, q := range questions {
		if err := insist(ctx, env, q); err != nil {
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

// insist asks until the answer can be used.
func insist(ctx context.Context, env *Env, q question) error {
	prompt := q.text + ":"
	if q.fallback != "" {
		prompt = q.text + " " + env.printer.PaintErr(terminal.Faint, "["+terminal.Escape(q.fallback)+"]") + ":"
	}
	for {
		answer, err := env.prompter.Ask(ctx, prompt)
		if err != nil {
			return err
		}
		if err = q.take(answer); err == nil {
			return nil
		}
		env.printer.Error(err)
	}
}

func questions(ctx context.Context, env *Env, line *preset.Line) ([]question, error) {
	host, err := env.Host()
	if err != nil {
		return nil, err
	}
	home, err := state.UserHome(env.Getenv)
	if err != nil {
		return nil, err
	}
	settings, err := host.UserConfig()
	if err != nil {
		return nil, err
	}
	here := ""
	if source, err := plan.ParseSource(ctx, host, "."); err == nil {
		here = "this one, " + source.Name
	}
	return []question{
		{"Repository (owner/repo, URL or path)", here, func(answer string) error {
			if answer == "" && here == "" {
				return fault.New(fault.Usage, "this folder is no repository, so name one")
			}
			if answer = cmp.Or(answer, "."); strings.HasPrefix(answer, "~") {
				answer = hostpath.Base{Dir: ".", Home: home}.Abs(answer)
			}
			line.Args = []string{answer}
			_, err := plan.ParseSource(ctx, host, answer)
			return err
		}},
		{"Branch", "a fresh one", unlessEmpty(git.CheckBranch, func(branch string) { line.Args = append(line.Args, branch) })},
		{"Run (claude, codex, gemini or any command)", "a shell", func(answer string) (err error) {
			line.Command, err = commandWords(answer)
			return err
		}},
		{"Network (limited, host-only or none)", string(settings.Network.Mode), unlessEmpty(
			func(mode string) error { _, err := network.ParseMode(mode); return err },
			func(mode string) { line.Flags = append(line.Flags, "--network="+mode) })},
		{"Save as a preset named", "don't save", unlessEmpty(preset.CheckName, func(name string) { line.Flags = append(line.Flags, "--save-as="+name) })},
	}, nil
}

func unlessEmpty(check func(string) error, add func(string)) func(string) error {
	return func(answer string) error {
		if answer == "" {
			return nil
		}
		err := check(answer)
		if err == nil {
			add(answer)
		}
		return err
	}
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
