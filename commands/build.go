package commands

import (
	"context"

	"github.com/urfave/cli/v2"

	"foundry/internal/plan"
)

func buildCommand(env *Env) *command {
	var noCache bool
	return &command{
		name: "build", group: groupSetup, summary: "Build the default image", usage: "[flags]", json: true,
		details: "new builds the image when it first needs it, and again when foundry's Dockerfile or the setting build.base_image has changed. " +
			"Sandboxes that exist keep the image that they were made with.",
		examples: []string{"foundry build", "foundry build --no-cache  # get the agents' newest versions"},
		flags:    []cli.Flag{toggle(&noCache, "no-cache", "build it afresh, even if it is up to date")},
		run:      func(ctx context.Context, _ []string) error { return runBuild(ctx, env, noCache) },
	}
}

func runBuild(ctx context.Context, env *Env, noCache bool) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	cfg, err := host.UserConfig()
	if err != nil {
		return err
	}
	engine, err := host.CurrentEngine(ctx)
	if err != nil {
		return err
	}
	image, err := plan.BuildImage(ctx, host, engine, cfg, noCache)
	if err != nil {
		return err
	}
	if env.JSON {
		env.printJSON(image)
		return nil
	}
	if !image.Built {
		env.sayf("The image is up to date. --no-cache builds it afresh.")
	}
	env.printf("%s\n", image.Name)
	return nil
}
