package compose

import (
	"context"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"foundry/internal/backend"
)

// Logs returns the last 20 lines that a container printed.
func (d *Docker) Logs(ctx context.Context, id backend.ID) (string, error) {
	var text strings.Builder
	within := limits{silence: questionLimits.silence, reply: 4 << 20}
	err := d.readLogs(ctx, id, &text, container.LogsOptions{Tail: "20"}, within)
	return strings.TrimSpace(text.String()), err
}

// CopyLogs writes what a container has printed. It holds none of that in memory.
func (d *Docker) CopyLogs(ctx context.Context, id backend.ID, to io.Writer, options backend.LogOptions) error {
	// The reader may be a pager, and a service that is followed may be quiet for any time.
	within := limits{silence: imageLimits.silence, reply: 1 << 30}
	if options.Follow {
		within = limits{silence: math.MaxInt64, reply: math.MaxInt64}
	}
	wanted := container.LogsOptions{Follow: options.Follow}
	if options.Tail != nil {
		wanted.Tail = strconv.Itoa(*options.Tail)
	}
	return d.readLogs(ctx, id, to, wanted, within)
}

func (d *Docker) readLogs(
	ctx context.Context, id backend.ID, to io.Writer, options container.LogsOptions, within limits,
) error {
	const doing = "read the container's output"
	found, err := d.api.ContainerInspect(ctx, string(id))
	if err != nil {
		return d.messages.failure(doing, err)
	}
	options.ShowStdout, options.ShowStderr = true, true
	logs, err := d.api.ContainerLogs(withLimits(ctx, within), string(id), options)
	if err != nil {
		return d.messages.failure(doing, err)
	}
	defer logs.Close()
	if found.Config.Tty {
		_, err = io.Copy(to, logs)
	} else {
		_, err = stdcopy.StdCopy(to, to, logs)
	}
	return err
}
