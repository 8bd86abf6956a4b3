package commands

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"foundry/internal/hostprogram"
)

// page shows text, which is escaped already, in the user's pager if there is a terminal.
func page(env *Env, text string) error {
	const noSuchPager = 127
	pager := cmp.Or(env.Getenv("GIT_PAGER"), env.Getenv("PAGER"))
	if _, err := hostprogram.LookPath("less"); pager == "" && err == nil {
		pager = "less"
	}
	if text == "" || pager == "" || !env.streams.Interactive() || !env.streams.IsScreen(env.streams.Out) {
		env.printer.Printf("%s", text)
		return nil
	}
	env.printer.Clear()
	// Ctrl-C is the pager's to handle.
	_, restore := env.interrupts.divert()
	defer restore()
	cmd := hostprogram.Command(context.Background(), os.Environ(), "/bin/sh", "-c", pager)
	// A pager such as delta runs git, and the current folder may be one that a sandbox writes.
	cmd.Dir = "/"
	cmd.Env = append(cmd.Env, "LESS="+cmp.Or(env.Getenv("LESS"), "FX")+" -R")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), env.streams.Out, env.streams.Err
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if exit.ExitCode() == noSuchPager {
			env.printer.Printf("%s", text)
		}
		return nil
	}
	return err
}
