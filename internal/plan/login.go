package plan

import (
	"context"
	"path"

	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/network"
)

// PrepareAgent fetches the latest version of an agent. run runs it in a temporary container, in place of cmd.Args[0].
// That has no repository, no credential and no folder of the host to write, and reaches only the agent's own hosts.
func PrepareAgent(
	ctx context.Context, host *record.Host, name string,
) (run func(context.Context, guest.Command) (code int, err error), err error) {
	cfg, err := host.UserConfig()
	if err != nil {
		return nil, err
	}
	hosts, err := network.ParseAllow("group:" + name)
	if err != nil {
		return nil, err
	}
	var box *record.Sandbox
	err = withHostDownloads(host, cfg, func(chosen *record.Sandbox) error {
		box = chosen
		return FetchProgram(ctx, box, name)
	})
	if err != nil {
		return nil, err
	}
	engine, err := box.EngineFacts(ctx)
	if err != nil {
		return nil, err
	}
	installer := &toolInstaller{box: box, engine: engine}
	imageID, err := installer.image(ctx)
	if err != nil {
		return nil, err
	}
	helper := installer.container(imageID)
	helper.Name, helper.Env = "login", map[string]string{"HOME": "/tmp"}
	programs := toolchain.Programs{Root: toolchain.Root(host.Home, engine.Arch)}
	helper.Mounts = helperTools(box, engine, programs.Tools(name, ""), toolchain.ProgramsFolder)
	program := path.Join(toolchain.GuestDir, toolchain.ProgramsFolder, guest.ProgramLink(name, guest.Latest))
	return func(ctx context.Context, cmd guest.Command) (int, error) {
		cmd.Args, cmd.Dir = append([]string{program}, cmd.Args[1:]...), "/tmp"
		var status guest.ExitStatus
		use := func(ctx context.Context, client *guest.Client) (err error) {
			status, err = client.Run(ctx, cmd)
			return err
		}
		err := WithOnlineHelper(ctx, box, helper, []network.Rule{hosts}, use)
		return status.Code, err
	}, nil
}
