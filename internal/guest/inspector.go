package guest

import (
	"context"
	"io"

	"foundry/network/relay"
)

// Inspector checks that a container is set up and confined as it should be.
type Inspector struct{ client *Client }

// Inspector returns the one for the client's container.
func (c *Client) Inspector() Inspector { return Inspector{c} }

// Mounts is what a container should find, if its engine has mounted the host's folders.
type Mounts struct {
	// Contents has the text of some files, and Present is a further path that exists.
	Contents map[string]string `json:"contents"`
	Present  string            `json:"present"`
	// Writable are folders.
	Writable []string `json:"writable"`
	// GitFile is a read-only mount with the text GitLink, which hides the host's file of that name.
	// It is empty where the workspace is a volume.
	GitFile string `json:"git_file"`
	GitLink string `json:"git_link"`
}

// CheckMounts fails with ErrUnseen, ErrUnwritable or ErrExposed.
func (i Inspector) CheckMounts(ctx context.Context, want Mounts) error {
	return errorOf(mountsCall.do(ctx, i.client, want))
}

// CheckPrivileges fails if the container has capabilities, or can gain any.
func (i Inspector) CheckPrivileges(ctx context.Context) error {
	return errorOf(privilegesCall.do(ctx, i.client, none{}))
}

// CheckReadOnly fails unless each path is a read-only mount.
func (i Inspector) CheckReadOnly(ctx context.Context, paths ...string) error {
	return errorOf(readOnlyCall.do(ctx, i.client, paths))
}

// CheckWritable fails unless a file can be written in each folder.
func (i Inspector) CheckWritable(ctx context.Context, dirs ...string) error {
	return errorOf(writableCall.do(ctx, i.client, dirs))
}

// FindSocket returns the first of paths that is a socket, or "".
func (i Inspector) FindSocket(ctx context.Context, paths ...string) (string, error) {
	return socketCall.do(ctx, i.client, paths)
}

type dumpRequest struct {
	Patterns []string `json:"patterns"`
	Limit    int64    `json:"limit"`
}

// Dump writes the container's environment, and then up to limit bytes of the readable files that match the patterns.
func (i Inspector) Dump(ctx context.Context, to io.Writer, limit int64, patterns ...string) error {
	_, conn, err := dumpCall.begin(ctx, i.client, dumpRequest{patterns, limit}, to)
	if err == nil {
		relay.Hangup(conn)
	}
	return err
}
