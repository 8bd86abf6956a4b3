package commands

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/plan"
	"foundry/network"
)

// requestFlags are the flags of new that describe the sandbox. internal/preset names those
// that repeat, that hold a path, or that must not be stored.
func requestFlags(r *plan.Request) []cli.Flag {
	return slices.Concat(
		under("Name and files",
			textFlag(&r.Name, "name", "call the sandbox `NAME`, instead of REPO-BRANCH"),
			repeated(&r.Labels, "label",
				"add the label `KEY[=VALUE]`, by which list and destroy-all can select it"),
			textFlag(&r.From, "from", "make the branch from `FROM`: a branch, tag or commit"),
			textFlag(&r.Workdir, "wd", "start commands in this `FOLDER` of the repository").completes(files),
			toggle(&r.Sparse, "sparse", "check out only the folder that --wd names"),
			toggle(&r.Dirty, "dirty", "bring along a local repository's uncommitted changes"),
			toggle(&r.NoSubmodules, "no-submodules", "leave submodules empty"),
			repeated(&r.Mounts, "mount,v", "mount a path of the host, as `SRC:DEST[:ro]`").completes(files),
			repeated(&r.Copies, "copy,c", "copy a path of the host in, as `SRC[:DEST]`").completes(files),
			toggle(&r.AllowDangerousMount, "allow-dangerous-mount",
				"allow a mount or copy that exposes credentials, Docker or foundry's home"),
		),
		under("Image and set-up",
			textFlag(&r.Image, "image", "use `IMAGE`, which must have sh and git"),
			repeated(&r.Env, "env,e", "set a variable, as `NAME[=VALUE]`"),
			repeated(&r.EnvFiles, "env-file", "set the variables that the dotenv `FILE` lists").completes(files),
			toggle(&r.Trust, "trust", "grant what the repository's own settings ask for"),
			toggle(&r.NoInstall, "no-install", "don't install the project's dependencies"),
			textFlag(&r.PipRequirements, "pip-requirements",
				"have pip install this `FILE` of the repository; auto means its requirements.txt").completes(files),
			toggle(&r.NoDevcontainer, "no-devcontainer", "ignore the repository's devcontainer.json"),
			repeated(&r.ComposeExtra, "compose-extra", "run the services of the compose `FILE` beside the sandbox").
				completes(files),
			repeated(&r.ComposeProfiles, "compose-profile", "also run the services of the compose `PROFILE`"),
		),
		under("Network",
			parsed(&r.Network, "network", "the network `MODE`: limited, host-only or none", network.ParseMode).
				completes(oneOf(network.Limited, network.HostOnly, network.None)),
			parsed(&r.Gateway, "gateway", "where the gateway runs: the `PLACE` local, or remote for a pod of its own",
				plan.ParseGatewayPlace).completes(oneOf(plan.LocalGateway, plan.RemoteGateway)),
			repeated(&r.Allow, "allow", "let the sandbox reach `HOST`"),
			repeated(&r.Ports, "port,p",
				"forward a port on the host's loopback into the sandbox, as `[HOSTPORT:]PORT`"),
		),
		under("Credentials",
			toggle(&r.AllowPR, "allow-pr", "let the sandbox create and edit pull requests in its GitHub repository"),
			toggle(&r.WithSSH, "with-ssh", "let the sandbox use your ssh agent; ssh bypasses the push policy"),
			toggle(&r.NoIsolateCredentials, "no-isolate-credentials",
				"give the sandbox your real credentials, instead of placeholders"),
		),
		under("Limits",
			optional(&r.Memory, "memory", "limit memory to `SIZE`, such as 4g", config.ParseSize),
			optional(&r.CPUs, "cpus", "limit the sandbox to `N` CPUs", parseNumber),
			optional(&r.MaxTokens, "max-tokens",
				"refuse model calls once the sandbox has used `N` tokens, such as 500k or 2m", parseTokens),
		),
		[]cli.Flag{userCommand(&r.Command, afterDashesOnly)},
	)
}

func parseNumber(value string) (float64, error) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number", value)
	}
	return number, nil
}

func parseCount(value string) (int, error) {
	count, err := strconv.Atoi(value)
	if err != nil || count < 1 || count > plan.MaxCount {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", value, plan.MaxCount)
	}
	return count, nil
}

func parseTokens(value string) (int64, error) {
	digits, scale := strings.NewReplacer(",", "", "_", "").Replace(strings.ToLower(value)), 1.0
	if rest, ok := strings.CutSuffix(digits, "k"); ok {
		digits, scale = rest, 1e3
	} else if rest, ok := strings.CutSuffix(digits, "m"); ok {
		digits, scale = rest, 1e6
	}
	number, err := strconv.ParseFloat(digits, 64)
	if number *= scale; err != nil || number != 0 && !(number >= 1 && number <= 1e15) {
		return 0, fmt.Errorf("%q is not a number of tokens, such as 500000, 500k or 2m", value)
	}
	return int64(math.Round(number)), nil
}
