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
	"foundry/network"
	"foundry/state"
)

// A question is one step of the wizard. take adds an answer, which may be empty, to the command line.
type question struct {
	text, fallback string
	take           func(answer string) error
}

// wizard asks for the command line of a `new`.
func (e *Env) wizard(ctx context.Context) (line CommandLine, err error) {
	questions, err := e.questions(ctx, &line)
	if err != nil {
		return line, err
	}
	e.sayf("A new sandbox. Enter takes the answer in brackets, and Ctrl-C leaves.")
	for _, q := range questions {
		if err := e.insist(ctx, q); err != nil {
			return line, err
		}
	}
	e.progress.line("\nAs a command: " + e.progress.paint(green, escape(line.String())))
	answer, err := e.ask(ctx, "Make it? [Y/n]")
	if err == nil && !slices.Contains([]string{"", "y", "yes"}, strings.ToLower(answer)) {
		err = errDeclined()
	}
	return line, err
}

// insist asks until the answer can be used.
func (e *Env) insist(ctx context.Context, q question) error {
	prompt := q.text + ":"
	if q.fallback != "" {
		prompt = q.text + " " + e.progress.paint(faint, "["+escape(q.fallback)+"]") + ":"
	}
	for {
		answer, err := e.ask(ctx, prompt)
		if err != nil {
			return err
		}
		if err = q.take(answer); err == nil {
			return nil
		}
		e.printError(err)
	}
}

func (e *Env) questions(ctx context.Context, line *CommandLine) ([]question, error) {
	host, err := e.Manager()
	if err != nil {
		return nil, err
	}
	home, err := state.UserHome(e.Getenv)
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
