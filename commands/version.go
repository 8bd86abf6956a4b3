package commands

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v2"
)

// Build is what the linker knew of this binary. Its fields may be empty.
type Build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// complete fills in what the go command recorded, as it does for `go install`.
func (b Build) complete() Build {
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "(devel)" {
			b.Version = cmp.Or(b.Version, info.Main.Version)
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = cmp.Or(b.Commit, setting.Value[:min(len(setting.Value), 12)])
			}
		}
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	return Build{cmp.Or(b.Version, "dev"), cmp.Or(b.Commit, "unknown"), runtime.Version(), platform}
}

func versionCommand(env *Env) *cli.Command {
	return &cli.Command{
		Name: "version", Aliases: []string{"--version"}, ArgsUsage: "[flags]", Usage: "Show foundry's version",
		Flags:  []cli.Flag{env.jsonFlag()},
		Action: env.action(0, 0, runVersion),
	}
}

func runVersion(_ context.Context, env *Env, _ []string) error {
	if build := env.Build.complete(); !env.printIfJSON(build) {
		env.printer.Printf("foundry %s (commit %s, %s, %s)\n", build.Version, build.Commit, build.Go, build.Platform)
	}
	return nil
}
