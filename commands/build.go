package commands

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/image"
	"foundry/internal/plan"
	"foundry/internal/record"
)

type buildOptions struct{ noCache bool }

func buildCommand(env *Env) *cli.Command {
	var opts buildOptions
	return &cli.Command{
		Name: "build", ArgsUsage: "[flags]", Usage: "Build the default image, and update the agents",
		Flags: []cli.Flag{
			toggle(&opts.noCache, "no-cache", "build the image from scratch, even if it is up to date"),
			env.backendFlag(),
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
	store, err := plan.Images(ctx, host, engine, cfg)
	if err != nil {
		return err
	}
	var result buildResult
	if result.Image, err = store.BuildDefault(ctx, opts.noCache); err != nil {
		return err
	}
	at, err := host.Driver.Find(host.Getenv)
	if err == nil {
		err = host.RememberEngine(at)
	}
	if err != nil {
		return err
	}
	if result.Programs, err = plan.UpdatePrograms(ctx, host, cfg); err != nil {
		return err
	}
	warnOfPrograms(env, result.Programs)
	if env.printIfJSON(result) {
		return nil
	}
	if !result.Built {
		env.printer.Sayf("The image is up to date. --no-cache builds it afresh.")
	}
	for _, program := range result.Programs {
		if program.Updated {
			env.printer.Sayf("%s %s is new.", program.Name, program.Version)
		} else if program.Problem.Message == "" {
			env.printer.Sayf("%s %s is up to date.", program.Name, program.Version)
		}
	}
	env.printer.Printf("%s\n", result.Name)
	return nil
}

// buildResult is a contract.
type buildResult struct {
	image.Image
	Programs []plan.Program `json:"programs"`
}

// warnOfPrograms says each cause once, since without a network all fail alike.
func warnOfPrograms(env *Env, programs []plan.Program) {
	failed := map[string][]string{}
	for _, program := range programs {
		if cause := program.Problem.Message; cause != "" {
			failed[cause] = append(failed[cause], program.Name)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(failed)) {
		env.printer.Warnf("not fetched: %s; %s", strings.Join(failed[cause], ", "), cause)
	}
}
