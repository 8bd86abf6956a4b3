package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/doctor"
)

func doctorCommand(env *Env) *command {
	var opts doctor.Options
	return &command{
		name: "doctor", group: groupSetup, summary: "Check this machine, or a sandbox, and say how to mend it",
		usage: "[NAME] [flags]", most: 1, json: true,
		details: "doctor checks git, the config, the engine, the image, the subnet pool, the disk and the credentials, " +
			"and for a sandbox also its state, container, gateway, relay, mounts and storage. It exits with 1 unless all is ready.\n\n" +
			"--containment tries to get out, from inside NAME or a sandbox made for the purpose, against servers that doctor starts. " +
			"One of them listens on all of this machine's addresses for a few seconds.",
		examples: []string{"foundry doctor", "foundry doctor login --fix", "foundry doctor --containment --json"},
		flags: []cli.Flag{
			toggle(&opts.Fix, "fix", "repair what can be repaired; no work is touched"),
			toggle(&opts.Containment, "containment", "also try the isolation from inside"),
		},
		run: func(ctx context.Context, args []string) (err error) {
			if len(args) > 0 {
				if opts.Sandbox, err = env.open(ctx, args[0]); err != nil {
					return err
				}
			}
			return runDoctor(ctx, env, opts)
		},
	}
}

func runDoctor(ctx context.Context, env *Env, opts doctor.Options) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	report, err := doctor.Examine(ctx, host, opts)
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
