package guest

import (
	"context"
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

type chownRequest struct {
	Dirs []string `json:"dirs"`
	UID  int      `json:"uid"`
	GID  int      `json:"gid"`
}

// Chown gives away those of dirs that the guest's own user has.
func (c *Client) Chown(ctx context.Context, uid, gid int, dirs ...string) error {
	return errorOf(chownCall.do(ctx, c, chownRequest{dirs, uid, gid}))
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
