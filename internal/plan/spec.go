package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/templates"
	"foundry/worktree"
)

// GuestIDs are the ids inside that map to the caller.
func GuestIDs(engine backend.Facts) (uid, gid int) {
	if engine.Rootless {
		return 0, 0
	} else if engine.Endpoint.OnCluster() {
		return backend.ClusterUser, backend.ClusterUser
	}
	return os.Getuid(), os.Getgid()
}

// RelayUser is an id that is not the agent's, and that rootless Docker maps too.
func RelayUser() string {
	if os.Getuid() == 65533 {
		return "65532:65532"
	}
	return "65533:65533"
}

// Spec describes all that the sandbox has in its back end.
func Spec(box *record.Sandbox, r Runtime) backend.Spec {
	spec := ServicesSpec(box, r.Engine)
	for i, service := range spec.Services {
		// This spec is only written down, so nothing is ever uploaded for it.
		spec.Services[i] = WithServiceCopies(context.Background(), box, service)
	}
	spec.Subnet, spec.Main = box.Subnet, new(MainContainer(box, r))
	if box.HasRemoteGateway() {
		spec.Gateway = gatewayContainer(context.Background(), box, "foundry", "FINGERPRINT")
	}
	if box.InVolumes() {
		if !box.Docker.OnCluster() {
			spec.SharedVolumes = []string{cacheVolume(box.Host, toolsVolume)}
		}
		own := slices.DeleteFunc(sourcesOf(spec.Main.Mounts), func(name string) bool {
			return name == "" || slices.Contains(spec.SharedVolumes, name)
		})
		spec.Volumes = append(spec.Volumes, own...)
	}
	return spec
}

// EmptySpec is what every part of the sandbox's spec starts from.
func EmptySpec(box *record.Sandbox) backend.Spec {
	return backend.Spec{
		Name: box.ProjectName(), File: box.Path(record.ComposeFile), Owner: box.Owner(), Accept: box.Settings.Accept,
		Endpoint: box.Docker.Endpoint,
	}
}

// MainContainer is the container in which the agent works.
func MainContainer(box *record.Sandbox, r Runtime) backend.Container {
	main := WorkspaceContainer(box, backend.MainName, cmp.Or(r.opened, r.imageRef, box.Settings.Image), r.Engine)
	main.Hostname, main.Aliases = worktree.Slug(box.Name), box.Settings.Project.Aliases
	main.Entrypoint, main.Command = []string{record.GuestRelay}, []string{guest.MainArgument}
	placeOnNetwork(box, r.Engine, &main)
	main.Stdin, main.StopSignal = true, "SIGTERM"
	main.Limits.SharedMemory = 1 << 30 // browsers crash in Docker's 64 MB
	main.Env = environment(box, r.image)
	main.WritableRoot, main.Mounts = r.opened != "", mainMounts(box, r)
	if box.Docker.OnCluster() {
		main.Command = append(main.Command, guest.PodArgument)
		// These are a few small files.
		main = withPodCopies(context.Background(), main, readOnly)
	} else if box.InVolumes() {
		main.Mounts, _ = withOwnVolumes(box, main.Mounts)
	}
	return main
}

// mainMounts still names the host's files where the sandbox is to get copies of them.
func mainMounts(box *record.Sandbox, r Runtime) []backend.Mount {
	mounts := workspaceMounts(box, r.Engine)
	if !box.InVolumes() {
		mounts = append(mounts, ownMount(r.Engine, box.HomeDir(), hostpath.GuestHome, writable))
	}
	mounts = append(mounts, ownMount(r.Engine, box.Path(record.EtcFolder), record.GuestEtc, readOnly))
	if r.opened == "" {
		for _, file := range systemFiles(r) {
			mounts = append(mounts, ownFile(r.Engine, box.Path(record.EtcFolder, file.name), file.place))
		}
	}
	mounts = append(mounts, ownFile(r.Engine, r.relay, record.GuestRelay), ToolsMount(box, r.Engine))
	mounts = append(mounts, zoneMounts(box, r)...)
	for _, m := range box.Settings.Mounts {
		mounts = append(mounts, backend.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	return append(mounts, VolumeMounts(box, box.Settings.Project.Volumes)...)
}

// WorkspaceContainer is a container in which the sandbox's git works.
func WorkspaceContainer(box *record.Sandbox, name, image string, engine backend.Facts) backend.Container {
	uid, gid := GuestIDs(engine)
	return backend.Container{
		Name: name, Image: image, User: fmt.Sprintf("%d:%d", uid, gid), WorkingDir: hostpath.Workspace,
		HostUsers: engine.Remapped && !box.InVolumes(), Limits: limitsOf(box),
		Mounts: workspaceMounts(box, engine),
	}
}

// workspaceMounts makes every mount of the worktree, so that none lacks the read-only file over the host's .git.
func workspaceMounts(box *record.Sandbox, engine backend.Facts) []backend.Mount {
	if box.InVolumes() {
		return WorkVolumes(box)
	}
	checkout := box.Checkout()
	return []backend.Mount{
		ownMount(engine, checkout.Dir(), hostpath.Workspace, writable),
		ownFile(engine, box.Path(record.EtcFolder, record.GitFileMount), hostpath.Workspace+"/.git"),
		ownMount(engine, checkout.SandboxGitDir(), worktree.GuestGitDir, writable),
		ownMount(engine, checkout.Mirror.ObjectsDir(), worktree.GuestObjects, readOnly),
	}
}

func limitsOf(box *record.Sandbox) backend.Limits {
	return backend.Limits{Memory: box.Settings.Memory, CPUs: box.Settings.CPUs, PIDs: box.Settings.PIDs}
}

// serviceLimits are the sandbox's own limits, which each of its services gets at most.
func serviceLimits(box *record.Sandbox) services.Limits {
	return services.Limits{Memory: box.Settings.Memory, CPUs: box.Settings.CPUs, PIDs: box.Settings.PIDs}
}

const readOnly, writable = true, false

// ownMount mounts a path of foundry's own. On a host with SELinux it may be relabelled, unlike the user's.
func ownMount(engine backend.Facts, source, target string, readOnly bool) backend.Mount {
	return backend.Mount{Source: source, Target: target, ReadOnly: readOnly, Relabel: engine.SELinux}
}

// ownFile is ownMount for a file, which is always read-only.
func ownFile(engine backend.Facts, source, target string) backend.Mount {
	mount := ownMount(engine, source, target, readOnly)
	mount.File = true
	return mount
}

// environment is the container's, and so that of every exec and session alike.
func environment(box *record.Sandbox, image image.Facts) map[string]string {
	path := searchPath(box, image)
	env := map[string]string{
		"HOME": hostpath.GuestHome, "USER": guestUser, "SHELL": image.Shell, "LANG": "C.UTF-8",
		"FOUNDRY_PATH": path, "FOUNDRY_SANDBOX": box.Name, "IS_SANDBOX": "1",
	}
	for _, entry := range templates.Environment() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	maps.Copy(env, packageToolEnv(box, image))
	direct := append(localNames(box), worktree.Slug(box.Name))
	if box.Subnet.IsValid() {
		direct = append(direct, box.Subnet.String())
	}
	maps.Copy(env, gateway.Environment(record.GuestCA, box.Settings.Gateway.Grants, direct...))
	if box.Settings.Gateway.SSHAgent {
		env["SSH_AUTH_SOCK"] = gateway.SSHAgentSocket
	}
	maps.Copy(env, toolchain.Environment(box.Settings.Tools))
	addTimeZone(env, box, image)
	addSigning(env, box)
	maps.Copy(env, box.Settings.Env)
	maps.Copy(env, javaVariables(box.Settings, image))
	env["PATH"] = path
	return env
}

// searchPath is the sandbox's PATH.
func searchPath(box *record.Sandbox, image image.Facts) string {
	image.Path = extendPath(cmp.Or(box.Settings.Project.ProfilePath, "$PATH"), image.Path)
	usual := templates.PathPrefix + ":" + toolchain.SearchPath(box.Settings.Tools, record.GuestBin+":"+image.Path)
	if chosen, ok := box.Settings.Env["PATH"]; ok {
		return extendPath(chosen, usual)
	}
	return usual
}

// CommandEnvironment is what one command adds to the container's.
func CommandEnvironment(box *record.Sandbox, image image.Facts, given []string) []string {
	env := slices.Clone(given)
	for i, entry := range env {
		if chosen, ok := strings.CutPrefix(entry, "PATH="); ok {
			env[i] = "PATH=" + extendPath(chosen, searchPath(box, image))
		}
	}
	return env
}

// extendPath reads an entry $PATH as the folders that would apply otherwise, which the user can't know.
func extendPath(chosen, usual string) string {
	dirs := strings.Split(chosen, ":")
	for i, dir := range dirs {
		if dir == "$PATH" || dir == "${PATH}" {
			dirs[i] = usual
		}
	}
	return strings.Join(dirs, ":")
}

// FreeSubnet picks a subnet, preferably the one that the sandbox had. engine may be nil.
func FreeSubnet(
	ctx context.Context, box *record.Sandbox, engine backend.Backend, refused []netip.Prefix,
) (netip.Prefix, error) {
	if box.Docker.OnCluster() {
		return netip.Prefix{}, nil
	}
	taken, err := network.HostRoutes()
	if err != nil {
		return netip.Prefix{}, err
	}
	if lister, ok := engine.(backend.SubnetLister); ok {
		used, err := lister.Subnets(ctx)
		if err != nil {
			return netip.Prefix{}, err
		}
		taken = append(taken, used...)
	}
	taken = append(taken, refused...)
	if box.Subnet.IsValid() && !slices.ContainsFunc(taken, box.Subnet.Overlaps) {
		return box.Subnet, nil
	}
	return network.FreeSubnet(box.Settings.Pool, taken)
}
