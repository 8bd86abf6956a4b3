package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"path"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/files"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/install"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/network/gateway"
	"foundry/templates"
	"foundry/worktree"
)

const (
	// InstallTimeout bounds one package tool's install.
	InstallTimeout = 30 * time.Minute
	// warmTimeout bounds the filling of a build cache. What is compiled by then stays.
	warmTimeout = 3 * time.Minute
)

// ErrInstallFailed is in the error of an install that would fail again, unlike one of the engine or the disk.
var ErrInstallFailed = errors.New("failed")

// ErrInstallTimeout is in the error of an install that has used up InstallTimeout.
var ErrInstallTimeout = fmt.Errorf("it took longer than %s", InstallTimeout)

// FillInstall runs a step in a temporary container, and keeps the result in entry. The container has the sandbox's
// image and tools, a clean checkout of its commit, a new home and the registries, and nothing else of the sandbox's.
func (p *Plan) FillInstall(ctx context.Context, step install.Step, entry *install.Entry) error {
	if err := CheckOnline(p.Box); err != nil {
		return err
	}
	given := map[string][]byte{".bashrc": templates.Bashrc(), ".profile": templates.Profile(), files.Gitconfig: nil}
	maps.Copy(given, templates.PackageSettings())
	maps.Copy(given, p.registryFiles)
	checkOut := func(d *install.Draft) error {
		layout := worktree.Layout{
			Tree: p.base.tree, NoSubmodules: p.Request.NoSubmodules,
			Transfer: p.Box.Host.Transfer(p.Config), Permit: p.trust.allowsDependency,
		}
		layout.Transfer.Report = nil // The sandbox's own checkout has said it all.
		if err := files.Export(ctx, p.base.mirror, layout, d.Workspace, d.GitDir); err != nil || !p.Box.InVolumes() {
			return err
		}
		return files.ExportObjects(ctx, p.base.mirror, layout.Tree.Commit, d.GitDir)
	}
	return install.WithDraft(entry, given, checkOut, func(d *install.Draft) error {
		helper, err := p.installContainer(d)
		if err != nil {
			return err
		}
		var status []byte
		err = WithOnlineHelper(ctx, p.Box, helper, p.Box.Settings.Gateway.Registries,
			func(ctx context.Context, client *guest.Client) (err error) {
				status, err = runInstall(ctx, client, step, p.Box.Host)
				return err
			})
		if err != nil {
			return err
		}
		if err := d.Collect(ctx, step, status); err != nil {
			return fmt.Errorf("keeping its result %w: %w", ErrInstallFailed, err)
		}
		return nil
	})
}

func (p *Plan) installContainer(d *install.Draft) (backend.Container, error) {
	engine, facts := p.Runtime.Engine, p.Runtime.image
	bare := &record.Sandbox{Record: p.Box.Record, Host: p.Box.Host}
	s := &bare.Settings
	bare.Name, bare.Subnet, s.Gateway.Grants, s.Gateway.SSHAgent = "install", netip.Prefix{}, nil, false
	s.Env = maps.Clone(s.Env)
	maps.DeleteFunc(s.Env, func(name, _ string) bool { return slices.Contains(p.keptFromInstall, name) })
	env := environment(bare, facts)
	// The temporary container has a gateway and certificates of its own.
	for name := range gateway.Environment("", nil) {
		delete(env, name)
	}
	uid, gid := GuestIDs(engine)
	account := fmt.Sprintf("%s:x:%d:%d::%s:%s", guestUser, uid, gid, hostpath.GuestHome, facts.Shell)
	err := d.Scratch.WriteFile(record.PasswdFile, withAccount(facts.Passwd, uid, account), 0o644)
	helper := backend.Container{
		Name: "install", Image: s.ImageID, User: fmt.Sprintf("%d:%d", uid, gid), WorkingDir: hostpath.Workspace,
		HostUsers: engine.Remapped, Limits: limitsOf(bare), Env: env,
		Mounts: []backend.Mount{
			ownMount(engine, string(d.Workspace), hostpath.Workspace, writable),
			ownMount(engine, string(d.GitDir), worktree.GuestGitDir, writable),
			ownMount(engine, string(d.Home), hostpath.GuestHome, writable),
			ownFile(engine, path.Join(string(d.Scratch), record.PasswdFile), "/etc/passwd"),
		},
	}
	helper.Mounts = append(helper.Mounts, helperTools(bare, engine, toolchain.OnPath(s.Tools))...)
	if !bare.InVolumes() {
		objects := ownMount(engine, p.base.mirror.ObjectsDir(), worktree.GuestObjects, readOnly)
		helper.Mounts = append(helper.Mounts, objects)
	}
	return helper, err
}

// runInstall returns the output of install.StatusCommand.
func runInstall(ctx context.Context, client *guest.Client, step install.Step, host *record.Host) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, InstallTimeout, ErrInstallTimeout)
	defer cancel()
	run := func(ctx context.Context, command install.Command, stdout, stderr io.Writer) error {
		status, err := client.Run(ctx, guest.Command{
			Args: command.Args, Dir: path.Join(hostpath.Workspace, command.Dir), Stdout: stdout, Stderr: stderr,
		})
		switch {
		case errors.Is(err, guest.ErrNoProgram), errors.Is(err, guest.ErrNotFound), errors.Is(err, ErrInstallTimeout):
			return fmt.Errorf("`%s` %w: %w", command, ErrInstallFailed, err)
		case err == nil && status.Code != 0:
			return fmt.Errorf("`%s` %w with exit code %d", command, ErrInstallFailed, status.Code)
		}
		return err
	}
	for _, command := range step.Commands {
		lines := host.Report.Lines(step.Tool)
		err := run(ctx, command, lines, lines)
		if lines.Flush(); err != nil {
			return nil, err
		}
	}
	if step.Warm != nil {
		host.Report.Step("Filling the %s cache, for at most %.0f minutes", step.Tool, warmTimeout.Minutes())
		warming, stop := context.WithTimeout(ctx, warmTimeout)
		unfinished := run(warming, install.Command{Dir: step.Dir, Args: step.Warm}, nil, nil)
		if stop(); errors.Is(unfinished, guest.ErrNoProgram) {
			return nil, unfinished
		}
	}
	const largestStatus = 8 << 20
	status := &capture.Head{Limit: largestStatus}
	err := run(ctx, install.Command{Dir: ".", Args: install.StatusCommand()}, status, nil)
	if err == nil && len(status.Bytes()) == largestStatus {
		err = fmt.Errorf("listing what it changed %w: that is too much", ErrInstallFailed)
	}
	return status.Bytes(), err
}
