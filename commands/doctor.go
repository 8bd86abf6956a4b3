package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/doctor"
)

type doctorOptions struct{ doctor.Options }

func doctorCommand(env *Env) *cli.Command {
	var opts doctorOptions
	return &cli.Command{
		Name: "doctor", ArgsUsage: "[NAME] [flags]", Usage: "Check this machine or a sandbox, and say how to fix it",
		Flags: []cli.Flag{
			toggle(&opts.Fix, "fix", "repair what can be repaired, without touching any work"),
			toggle(&opts.Containment, "containment", "also test the isolation, from inside a sandbox"),
			env.jsonFlag(),
		},
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(0, 1, opts.run),
	}
}

func (opts *doctorOptions) run(ctx context.Context, env *Env, args []string) error {
	host, err := env.Manager()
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
	if env.JSON {
		env.printJSON(report)
	} else {
		env.printChecks(report)
	}
	if !report.Ready {
		return &exitError{code: exitFailed}
	}
	return nil
}

func (e *Env) printChecks(report doctor.Report) {
	paint := e.painter(e.out)
	colours := map[doctor.Status]colour{doctor.OK: green, doctor.Warn: yellow, doctor.Fail: red, doctor.Skipped: faint}
	for _, check := range report.Checks {
		word := string(check.Status)
		if check.Fixed {
			word = "fixed"
		}
		e.printf("%s%*s%s: %s\n", paint(colours[check.Status], word), 8-len(word), "", check.Name, escape(check.Detail))
		if check.Fix != "" {
			e.printf("%8sfix: %s\n", "", escape(check.Fix))
		}
	}
	if report.Ready {
		e.printf("ready\n")
	} else {
		e.printf("not ready\n")
	}
}
