package compose

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/cli/cli/connhelper/commandconn"
	"github.com/docker/cli/cli/connhelper/ssh"

	"foundry/internal/backend"
	"foundry/internal/cmdrule"
	"foundry/internal/hostprogram"
)

// loginRefused is what ssh says when the server has taken none of its keys.
const loginRefused = "Permission denied ("

// dialSSH connects as connhelper does, which itself would take ssh from any folder of the PATH.
func dialSSH(ctx context.Context, at backend.Endpoint, socketDir string) (net.Conn, error) {
	args, err := sshArgs(at, controlPath(at, ifPresent(socketDir)))
	// A jump host's ssh gets no BatchMode. commandconn leaves it no terminal, and this no window.
	cmd := hostprogram.Command(ctx, []string{"SSH_ASKPASS_REQUIRE=never"}, "ssh")
	if err := cmp.Or(err, cmd.Err); err != nil {
		return nil, err
	}
	// commandconn passes on the whole environment, and takes no other.
	return commandconn.New(ctx, "/usr/bin/env", slices.Concat(cmd.Env, []string{cmd.Path}, args)...)
}

func sshArgs(at backend.Endpoint, controlPath string) ([]string, error) {
	spec, err := ssh.ParseURL(at.Host)
	if err != nil {
		return nil, err
	}
	flags := []string{
		"-T", "-oBatchMode=yes", "-oRemoteCommand=none",
		// Whatever the user's config says, the engine's machine gets no way to their keys or ports.
		"-oForwardAgent=no", "-oForwardX11=no", "-oClearAllForwardings=yes",
		fmt.Sprint("-oConnectTimeout=", connectTimeout.Seconds()),
		fmt.Sprint("-oServerAliveInterval=", probeInterval.Seconds()), "-oServerAliveCountMax=2",
		// All commands and gateways share one login. The user's own master might not notice a link that has dropped.
		"-oControlMaster=auto", "-oControlPersist=10", "-S", controlPath,
	}
	command := []string{"docker", "system", "dial-stdio"}
	if strings.Trim(spec.Path, "/") != "" {
		command = slices.Insert(command, 1, "--host=unix://"+spec.Path)
	}
	return spec.Command(flags, command...)
}

// loginHint says how to get past a login that has failed. foundry can't ask for a password, since a gateway has no
// terminal, but it uses any login that it finds at its socket.
func loginHint(at backend.Endpoint, socketDir string, failure error) string {
	machine, _, _ := strings.Cut(strings.TrimPrefix(at.Host, "ssh://"), "/")
	hint := fmt.Sprintf("`ssh ssh://%s docker version` has to work without asking anything", machine)
	socket := controlPath(at, socketDir)
	if !says(failure, loginRefused) || socket == "none" {
		return hint
	}
	command := fmt.Sprintf("ssh -fN -a -oControlMaster=auto -oControlPersist=12h -oClearAllForwardings=yes "+
		"-oServerAliveInterval=%.0f -S %s ssh://%s", probeInterval.Seconds(), cmdrule.Quote([]string{socket}), machine)
	if ifPresent(socketDir) == "" {
		command = "mkdir -p -m 700 " + cmdrule.Quote([]string{socketDir}) + " && " + command
	}
	return hint + "; if it needs a password or a second factor, log in for foundry with `" + command + "`"
}

// controlPath is the socket of the login that is shared, or "none" where ssh couldn't make one.
func controlPath(at backend.Endpoint, dir string) string {
	// A socket's path holds 104 bytes on macOS, and ssh first binds one that is 17 longer.
	const longest = 104 - 17 - 1
	path := filepath.Join(dir, fmt.Sprintf("ssh-%.4x", sha256.Sum256([]byte(at.Host))))
	if dir == "" || len(path) > longest || strings.Contains(path, "${") {
		return "none"
	}
	return strings.ReplaceAll(path, "%", "%%")
}
