package guest

import (
	"context"
	"io"
	"slices"

	"foundry/network/relay"
)

const (
	statusCall     call[statusRequest, Status] = "status"
	imageCall      call[none, Image]           = "image"
	mountsCall     call[Mounts, none]          = "mounts"
	privilegesCall call[none, none]            = "privileges"
	readOnlyCall   call[[]string, none]        = "read-only"
	writableCall   call[[]string, none]        = "writable"
	socketCall     call[[]string, string]      = "socket"
	chownCall      call[chownRequest, none]    = "chown"
	readCall       call[fileRequest, []byte]   = "read"
	writeCall      call[fileRequest, none]     = "write"
	dumpCall       call[dumpRequest, none]     = "dump"
	tempDirCall    call[string, string]        = "temp-dir"
)

// Status is what goes on in a container.
type Status struct {
	// Processes has the first arguments of each process of the container's user, less the guest itself.
	Processes [][]string `json:"processes"`
	// MemoryKills counts the processes that the kernel has killed for memory since the container started.
	MemoryKills int `json:"memory_kills"`
	// Listening has the TCP ports at which those processes serve localhost, in rising order.
	Listening []uint16 `json:"listening"`
}

// mostListening bounds Status.Listening.
const mostListening = 128

type statusRequest struct {
	Without int `json:"without,omitempty"`
}

// Status looks at the container's processes. It starts none, and so works at the limit on processes.
func (c *Client) Status(ctx context.Context) (Status, error) { return c.StatusWithout(ctx, 0) }

// StatusWithout is Status, but leaves a process out of Processes, with those that it descends from or that descend
// from it. A pid of 0 leaves none out.
func (c *Client) StatusWithout(ctx context.Context, pid int) (Status, error) {
	status, err := statusCall.do(ctx, c, statusRequest{pid})
	status.Processes = slices.DeleteFunc(status.Processes, func(args []string) bool { return len(args) == 0 })
	ports := slices.Compact(slices.Sorted(slices.Values(status.Listening)))
	status.Listening = ports[:min(len(ports), mostListening)]
	return status, err
}

// Image is what an image offers. A program or file that it lacks is empty.
type Image struct {
	// Path is its PATH, on which the programs were found.
	Path   string `json:"path"`
	Sh     string `json:"sh"`
	Bash   string `json:"bash"`
	Git    string `json:"git"`
	GitLFS string `json:"git_lfs"`
	// CABundle is the real path of the system's certificates.
	CABundle string `json:"ca_bundle"`
	// HasZones says that it has tzdata.
	HasZones bool `json:"has_zones"`
	// Passwd and Group are the contents of those files.
	Passwd string `json:"passwd"`
	Group  string `json:"group"`
}

// Image looks into the container's image, and runs nothing of it.
func (c *Client) Image(ctx context.Context) (Image, error) { return imageCall.do(ctx, c, none{}) }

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
func (c *Client) CheckMounts(ctx context.Context, want Mounts) error {
	return errorOf(mountsCall.do(ctx, c, want))
}

// CheckPrivileges fails if the container has capabilities, or can gain any.
func (c *Client) CheckPrivileges(ctx context.Context) error {
	return errorOf(privilegesCall.do(ctx, c, none{}))
}

// CheckReadOnly fails unless each path is a read-only mount.
func (c *Client) CheckReadOnly(ctx context.Context, paths ...string) error {
	return errorOf(readOnlyCall.do(ctx, c, paths))
}

// CheckWritable fails unless a file can be written in each folder.
func (c *Client) CheckWritable(ctx context.Context, dirs ...string) error {
	return errorOf(writableCall.do(ctx, c, dirs))
}

// FindSocket returns the first of paths that is a socket, or "".
func (c *Client) FindSocket(ctx context.Context, paths ...string) (string, error) {
	return socketCall.do(ctx, c, paths)
}

type chownRequest struct {
	Dirs []string `json:"dirs"`
	UID  int      `json:"uid"`
	GID  int      `json:"gid"`
}

// Chown gives away those of dirs that the guest's own user has.
func (c *Client) Chown(ctx context.Context, uid, gid int, dirs ...string) error {
	return errorOf(chownCall.do(ctx, c, chownRequest{dirs, uid, gid}))
}

type fileRequest struct {
	Path    string `json:"path"`
	Within  string `json:"within"`
	Limit   int64  `json:"limit,omitempty"`
	Content []byte `json:"content,omitempty"`
}

// ReadFile returns up to limit bytes of a file, whose path must lead into the folder within. Links are followed in the
// container, so none leads to the host. It fails with ErrOutside, ErrNotFound or ErrNotRegular.
func (c *Client) ReadFile(ctx context.Context, path, within string, limit int64) ([]byte, error) {
	return readCall.do(ctx, c, fileRequest{Path: path, Within: within, Limit: limit})
}

// WriteFile replaces a file whole or not at all, keeps its mode, and makes missing folders. Paths are as for ReadFile.
func (c *Client) WriteFile(ctx context.Context, path, within string, content []byte) error {
	return errorOf(writeCall.do(ctx, c, fileRequest{Path: path, Within: within, Content: content}))
}

type dumpRequest struct {
	Patterns []string `json:"patterns"`
	Limit    int64    `json:"limit"`
}

// Dump writes the container's environment, and then up to limit bytes of the readable files that match the patterns.
func (c *Client) Dump(ctx context.Context, to io.Writer, limit int64, patterns ...string) error {
	_, conn, err := dumpCall.begin(ctx, c, dumpRequest{patterns, limit}, to)
	if err == nil {
		relay.Hangup(conn)
	}
	return err
}

// TempDir makes a temporary folder that lasts until the client is closed or gone. If file exists, the folder has a
// copy of it, with the same name and time.
func (c *Client) TempDir(ctx context.Context, file string) (string, error) {
	dir, conn, err := tempDirCall.begin(ctx, c, file, nil)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closers = append(c.closers, func() error {
		relay.Hangup(conn)
		return nil
	})
	return dir, nil
}

func errorOf(_ none, err error) error { return err }
