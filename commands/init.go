package commands

import (
	"context"
	"os"

	"github.com/urfave/cli/v2"

	"foundry/internal/image/registries"
	"foundry/internal/record"
	"foundry/internal/scaffold"
)

func initCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "init", ArgsUsage: "[flags]", Usage: "Write a first .foundry.yaml for the project in this folder",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 0, onHost(runInit)),
	}
}

func runInit(ctx context.Context, env *Env, host *record.Host, _ []string) error {
	source, err := checkoutHere(ctx, host)
	if err != nil {
		return err
	}
	ask := func() ([]registries.Registry, error) {
		return registries.OnHost(ctx, host.Home, os.Environ(), host.Report)
	}
	written, err := scaffold.Write(ctx, host.Home, source, ask, host.Report)
	if err != nil || env.printIfJSON(written) {
		return err
	}
	env.printer.Resultf("%s", written.Path)
	env.printer.Sayf("Read it and commit it. `foundry new . --dry-run` then shows what a sandbox gets.")
	return nil
}
