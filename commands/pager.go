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
func (e *Env) page(text string) error {
	const noSuchPager = 127
	pager := cmp.Or(e.Getenv("GIT_PAGER"), e.Getenv("PAGER"))
	if _, err := hostprogram.LookPath("less"); pager == "" && err == nil {
		pager = "less"
	}
	if text == "" || pager == "" || !e.onTerminal() || !e.isScreen(e.out) {
		e.printf("%s", text)
		return nil
	}
	e.progress.clear()
	// Ctrl-C is the pager's to handle.
	_, restore := e.interrupts.divert()
	defer restore()
	cmd := hostprogram.Command(context.Background(), os.Environ(), "/bin/sh", "-c", pager)
	// A pager such as delta runs git, and the user may stand in a sandbox's files.
	cmd.Dir = "/"
	cmd.Env = append(cmd.Env, "LESS="+cmp.Or(e.Getenv("LESS"), "FX")+" -R")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), e.out, e.errOut
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if exit.ExitCode() == noSuchPager {
			e.printf("%s", text)
		}
		return nil
	}
	return err
}
