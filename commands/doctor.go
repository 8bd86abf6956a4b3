package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/doctor"
	"foundry/internal/fault"
	"foundry/internal/terminal"
)

type doctorOptions struct{ doctor.Options }

func doctorCommand(env *Env) *cli.Command {
	var opts doctorOptions
	return &cli.Command{
		Name: "doctor", ArgsUsage: "[NAME] [flags]", Usage: "Check this machine or a sandbox, and say how to fix it",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.Fix, "fix", "repair what can be repaired, without touching any work"),
			toggle(&opts.Containment, "containment", "also test the isolation, from inside a sandbox"),
			env.backendFlag(),
			env.jsonFlag(),
		},
		Action: env.action(0, 1, opts.run),
	}
}

func (opts *doctorOptions) run(ctx context.Context, env *Env, args []string) error {
	host, err := env.Host()
	if err == nil && len(args) > 0 {
		opts.Sandbox, err = env.open(ctx, args[0])
	}
	if err != nil {
		return err
	}
	report, err := doctor.Examine(ctx, host, opts.Options)
	if err != nil {
		return err
	}
	if !env.printIfJSON(report) {
		printChecks(env, report)
	}
	return fault.OnlyIf(!report.Ready, &exitError{code: exitFailed})
}

func printChecks(env *Env, report doctor.Report) {
	colours := map[doctor.Status]terminal.Colour{
		doctor.OK: terminal.Green, doctor.Warn: terminal.Yellow,
		doctor.Fail: terminal.Red, doctor.Skipped: terminal.Faint,
	}
	for _, check := range report.Checks {
		word := string(check.Status)
		if check.Fixed {
			word = "fixed"
		}
		env.printer.Printf("%s%*s", env.printer.Paint(colours[check.Status], word), 8-len(word), "")
		env.printer.Resultf("%s: %s", check.Name, check.Detail)
		if check.Fix != "" {
			env.printer.Resultf("%8sfix: %s", "", check.Fix)
		}
	}
	if !report.Ready {
		env.printer.Printf("not ")
	}
	env.printer.Printf("ready\n")
}
