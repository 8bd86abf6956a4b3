package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/compose"
	"foundry/internal/hostpath"
	"foundry/templates"
	"foundry/worktree"
)

// What foundry mounts read-only, as the sandbox sees it.
const (
	GuestEtc   = "/foundry/etc"
	guestRelay = "/foundry/relay"
	guestCA    = GuestEtc + "/" + caFile
)

// keepAlive is the container's main process. It waits on a stdin that never
// closes. Docker signals only this process, so it passes the signal on, and
// gives the agent's processes until the end of the grace period.
const keepAlive = `trap 'kill -TERM -1; kill -HUP -1; while kill -0 -1 2>/dev/null; do sleep 0.05 || break; done; exit 0' TERM
read -r _`

// guestIDs are the ids inside that map to the caller.
func guestIDs(engine compose.Facts) (uid, gid int) {
	if engine.Rootless {
		return 0, 0
	}
	return os.Getuid(), os.Getgid()
}

// relayUser is an id that is not the agent's, and that rootless Docker maps too.
func relayUser() string {
	if os.Getuid() == 65533 {
		return "65532:65532"
	}
	return "65533:65533"
}

// project describes the sandbox to Docker.
func (b *Sandbox) project(r runtime) *types.Project {
	project := compose.NewProject(b.projectName(), b.Path(composeFile), b.Owner(), b.Subnet)
	dev := b.workspaceService(compose.DevService, cmp.Or(r.imageRef, b.Settings.Image), r.engine)
	dev.ContainerName, dev.Hostname = b.Container(), worktree.Slug(b.Name)
	dev.Entrypoint, dev.Command = []string{r.image.Sh, "-c"}, []string{greet + keepAlive}
	dev.StdinOpen, dev.StopSignal = true, "SIGTERM"
	dev.NetworkMode, dev.Networks = "", map[string]*types.ServiceNetworkConfig{compose.Network: nil}
	// The relay answers here. With no server set, some engines forward queries outside.
	dev.DNS, dev.DNSSearch = types.StringList{"127.0.0.2"}, types.StringList{"."}
	dev.Sysctls = types.Mapping{"net.ipv4.ip_unprivileged_port_start": "0"}
	dev.ShmSize = 1 << 30 // browsers crash in Docker's 64 MB
	dev.Environment = types.NewMappingWithEquals(b.environment(r.image))
	dev.Volumes = append(dev.Volumes, relabel(r.engine,
		compose.Bind(b.HomeDir(), hostpath.GuestHome, false),
		compose.Bind(b.Path(etcFolder), GuestEtc, true),
		compose.Bind(b.Path(etcFolder, passwdFile), "/etc/passwd", true),
		compose.Bind(b.Path(etcFolder, groupFile), "/etc/group", true),
		compose.Bind(b.Path(etcFolder, caFile), r.image.CABundle, true),
		compose.Bind(r.relay, guestRelay, true),
	)...)
	for _, mount := range b.Settings.Mounts {
		dev.Volumes = append(dev.Volumes, compose.Bind(mount.Source, mount.Target, mount.ReadOnly))
	}
	project.Services[compose.DevService] = dev
	b.addNeeds(project, r.engine)
	return project
}

// workspaceService is a hardened container in which the sandbox's git works.
// Every mount of the worktree is made here, so that none lacks the cover over .git.
func (b *Sandbox) workspaceService(name, image string, engine compose.Facts) types.ServiceConfig {
	checkout := b.Checkout()
	service := compose.Hardened(name, image, b.Owner())
	uid, gid := guestIDs(engine)
	service.User, service.WorkingDir = fmt.Sprintf("%d:%d", uid, gid), hostpath.Workspace
	if engine.Remapped {
		service.UserNSMode = "host"
	}
	service.MemLimit, service.MemSwapLimit = types.UnitBytes(b.Settings.Memory), types.UnitBytes(b.Settings.Memory)
	service.CPUS, service.PidsLimit = float32(b.Settings.CPUs), b.Settings.PIDs
	service.Volumes = relabel(engine,
		compose.Bind(checkout.Dir(), worktree.GuestWorkspace, false),
		compose.Bind(b.Path(etcFolder, coverFile), worktree.GuestWorkspace+"/.git", true),
		compose.Bind(checkout.PrivateDir(), worktree.GuestGitDir, false),
		compose.Bind(checkout.Mirror.ObjectsDir(), worktree.GuestObjects, true),
	)
	return service
}

// relabel lets a container use foundry's own folders on a host with SELinux.
func relabel(engine compose.Facts, volumes ...types.ServiceVolumeConfig) []types.ServiceVolumeConfig {
	for i := range volumes {
		if engine.SELinux {
			volumes[i].Bind = &types.ServiceVolumeBind{SELinux: types.SELinuxShared}
		}
	}
	return volumes
}

// environment is the container's, and so that of every exec and session alike.
// Later entries win.
func (b *Sandbox) environment(image imageFacts) []string {
	path := b.searchPath(image)
	env := []string{
		"HOME=" + hostpath.GuestHome, "USER=" + guestUser, "SHELL=" + image.Shell, "LANG=C.UTF-8",
		"PATH=" + path, "FOUNDRY_PATH=" + path, "FOUNDRY_SANDBOX=" + b.Name, "IS_SANDBOX=1",
	}
	env = append(env, templates.Environment()...)
	env = append(env, b.gatewayEnvironment()...)
	for name, value := range b.Settings.Env {
		if name != "PATH" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// searchPath is the sandbox's PATH.
func (b *Sandbox) searchPath(image imageFacts) string {
	usual := templates.PathPrefix + ":" + image.Path
	if chosen, ok := b.Settings.Env["PATH"]; ok {
		return extendPath(chosen, usual)
	}
	return usual
}

// commandEnvironment is what one command adds to the container's.
func (b *Sandbox) commandEnvironment(image imageFacts, given []string) []string {
	env := slices.Clone(given)
	for i, entry := range env {
		if chosen, ok := strings.CutPrefix(entry, "PATH="); ok {
			env[i] = "PATH=" + extendPath(chosen, b.searchPath(image))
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
