package guest

import (
	"github.com/pkg/sftp"

	"foundry/network/relay"
)

// SFTPServer is the name under which the guest serves sftp on its stdin and stdout. It does so as a command of its
// own, and so may do no more than the agent's programs.
const SFTPServer = "sftp-server"

// runSFTP names no working folder, to which the library would also join the target of a relative symlink. This file
// is for every system, so that a Mac which has built foundry has the library at hand to compile the guest.
func runSFTP() error {
	server, err := sftp.NewServer(relay.Stdio())
	if err != nil {
		return err
	}
	return server.Serve()
}
