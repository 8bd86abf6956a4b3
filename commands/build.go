package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/plan"
	"foundry/internal/record"
)

type buildOptions struct{ noCache bool }

func buildCommand(env *Env) *cli.Command {
	var opts buildOptions
	return &cli.Command{
		Name: "build", ArgsUsage: "[flags]", Usage: "Build the default image",
		Flags: []cli.Flag{
			toggle(&opts.noCache, "no-cache", "build it from scratch, even if it is up to date"),
			env.jsonFlag(),
		},
		Action: env.action(0, 0, onHost(opts.run)),
	}
}

func (opts *buildOptions) run(ctx context.Context, env *Env, host *record.Host, _ []string) error {
	cfg, err := host.UserConfig()
	if err != nil {
		return err
	}
	engine, err := host.CurrentEngine(ctx)
	if err != nil {
		return err
	}
	store, err := plan.Images(host, engine, cfg)
	if err != nil {
		return err
	}
	image, err := store.BuildDefault(ctx, opts.noCache)
	if err != nil || env.printIfJSON(image) {
		return err
	}
	if !image.Built {
		env.printer.Sayf("The image is up to date. --no-cache builds it afresh.")
	}
	env.printer.Printf("%s\n", image.Name)
	return nil
}
