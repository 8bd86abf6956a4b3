package plan

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/compose"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/network/gateway"
	"foundry/templates"
	"foundry/worktree"
)

// keepAlive is the container's main process. It waits on a stdin that never
// closes. Docker signals only this process, so it passes the signal on, and
// gives the agent's processes until the end of the grace period.
const keepAlive = `trap 'kill -TERM -1; kill -HUP -1; while kill -0 -1 2>/dev/null; do sleep 0.05 || break; done; exit 0' TERM
read -r _`

// GuestIDs are the ids inside that map to the caller.
func GuestIDs(engine compose.Facts) (uid, gid int) {
	if engine.Rootless {
		return 0, 0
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

// ComposeProject describes the sandbox to Docker.
func ComposeProject(box *record.Sandbox, r Runtime) *types.Project {
	project := compose.NewProject(box.ProjectName(), box.Path(record.ComposeFile), box.Owner(), box.Subnet)
	dev := WorkspaceService(box, compose.DevService, cmp.Or(r.imageRef, box.Settings.Image), r.Engine)
	dev.ContainerName, dev.Hostname = box.Container(), worktree.Slug(box.Name)
	dev.Entrypoint, dev.Command = []string{r.image.Sh, "-c"}, []string{mountCheck + keepAlive}
	dev.StdinOpen, dev.StopSignal = true, "SIGTERM"
	dev.NetworkMode, dev.Networks = "", map[string]*types.ServiceNetworkConfig{compose.Network: nil}
	// The relay answers here. With no server set, some engines forward queries outside.
	dev.DNS, dev.DNSSearch = types.StringList{"127.0.0.2"}, types.StringList{"."}
	dev.Sysctls = types.Mapping{"net.ipv4.ip_unprivileged_port_start": "0"}
	dev.ShmSize = 1 << 30 // browsers crash in Docker's 64 MB
	dev.Environment = types.NewMappingWithEquals(environment(box, r.image))
	dev.Volumes = append(dev.Volumes, relabel(r.Engine,
		compose.Bind(box.HomeDir(), hostpath.GuestHome, false),
		compose.Bind(box.Path(record.EtcFolder), record.GuestEtc, true),
		compose.Bind(box.Path(record.EtcFolder, record.PasswdFile), "/etc/passwd", true),
		compose.Bind(box.Path(record.EtcFolder, record.GroupFile), "/etc/group", true),
		compose.Bind(box.Path(record.EtcFolder, record.CAFile), r.image.CABundle, true),
		compose.Bind(r.relay, record.GuestRelay, true),
	)...)
	for _, mount := range box.Settings.Mounts {
		dev.Volumes = append(dev.Volumes, compose.Bind(mount.Source, mount.Target, mount.ReadOnly))
	}
	project.Services[compose.DevService] = dev
	AddNeeds(box, project, r.Engine)
	return project
}

// WorkspaceService is a hardened container in which the sandbox's git works.
// Every mount of the worktree is made here, so that none lacks the cover over .git.
func WorkspaceService(box *record.Sandbox, name, image string, engine compose.Facts) types.ServiceConfig {
	checkout := box.Checkout()
	service := compose.Hardened(name, image, box.Owner())
	uid, gid := GuestIDs(engine)
	service.User, service.WorkingDir = fmt.Sprintf("%d:%d", uid, gid), hostpath.Workspace
	if engine.Remapped {
		service.UserNSMode = "host"
	}
	service.MemLimit, service.MemSwapLimit = types.UnitBytes(box.Settings.Memory), types.UnitBytes(box.Settings.Memory)
	service.CPUS, service.PidsLimit = float32(box.Settings.CPUs), box.Settings.PIDs
	service.Volumes = relabel(engine,
		compose.Bind(checkout.Dir(), worktree.GuestWorkspace, false),
		compose.Bind(box.Path(record.EtcFolder, record.GitFileMount), worktree.GuestWorkspace+"/.git", true),
		compose.Bind(checkout.SandboxGitDir(), worktree.GuestGitDir, false),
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
func environment(box *record.Sandbox, image ImageFacts) []string {
	path := searchPath(box, image)
	env := []string{
		"HOME=" + hostpath.GuestHome, "USER=" + guestUser, "SHELL=" + image.Shell, "LANG=C.UTF-8",
		"PATH=" + path, "FOUNDRY_PATH=" + path, "FOUNDRY_SANDBOX=" + box.Name, "IS_SANDBOX=1",
	}
	env = append(env, templates.Environment()...)
	env = append(env, gatewayEnvironment(box)...)
	for name, value := range box.Settings.Env {
		if name != "PATH" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// searchPath is the sandbox's PATH.
func searchPath(box *record.Sandbox, image ImageFacts) string {
	usual := templates.PathPrefix + ":" + image.Path
	if chosen, ok := box.Settings.Env["PATH"]; ok {
		return extendPath(chosen, usual)
	}
	return usual
}

// CommandEnvironment is what one command adds to the container's.
func CommandEnvironment(box *record.Sandbox, image ImageFacts, given []string) []string {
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

func gatewayEnvironment(box *record.Sandbox) []string {
	var env []string
	direct := append(localNames(box), worktree.Slug(box.Name))
	if box.Subnet.IsValid() {
		direct = append(direct, box.Subnet.String())
	}
	for name, value := range gateway.Environment(record.GuestCA, box.Settings.Gateway.Grants, direct...) {
		env = append(env, name+"="+value)
	}
	if box.Settings.Gateway.SSHAgent {
		env = append(env, "SSH_AUTH_SOCK="+gateway.SSHAgentSocket)
	}
	return env
}

// GitFileHolds is a shell function that fails if the host's .git file is within
// the agent's reach: an engine may drop a mount that lies in another, and a disk
// that ignores case may lead past it. It opens the file to find out, since
// BusyBox's test -w looks only at the mode.
const GitFileHolds = `writable() { (: >>"$1") 2>/dev/null; }
git_file_holds() {
	read -r line </workspace/.git && [ "$line" = "gitdir: ` + worktree.GuestGitDir + `" ] && ! writable /workspace/.git || return
	[ -f /workspace/.GIT ] || return 0
	read -r line </workspace/.GIT
	case $line in "gitdir: ` + worktree.GuestGitDir + `") ! writable /workspace/.GIT ;; gitdir:*) false ;; esac
}
`

// mountCheck is the first thing that the container runs. It prints the sandbox's id
// if it can see and write its mounts, and otherwise an empty line. That spares
// an exec, which the engine would not run at the same time as the relay's.
const mountCheck = `set -- /workspace/*
` + GitFileHolds + `[ -e "$1" ] && git_file_holds && [ -w /workspace ] && [ -w "$HOME" ] &&
	read -r id <` + record.GuestEtc + `/` + record.IDFile + ` || id=
echo "$id"
`
