package commands

import (
	"context"
	"strings"

	"github.com/docker/go-units"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// measureDisk returns nil, with a warning, if the home can't be measured. box may be nil.
func measureDisk(ctx context.Context, host *record.Host, box *record.Sandbox) *sandbox.DiskUse {
	use, err := sandbox.MeasureDisk(ctx, host, box)
	if err != nil {
		host.Report.Warn("the disk use is unknown: %v", err)
		return nil
	}
	return &use
}

// describeDisk is "" for nil.
func describeDisk(use *sandbox.DiskUse) string {
	if use == nil {
		return ""
	}
	var parts []string
	add := func(name string, size *int64) {
		if size != nil {
			parts = append(parts, name+" "+units.HumanSizeWithPrecision(float64(*size), 3))
		}
	}
	add("this sandbox", use.Sandbox)
	add("sandboxes", use.Sandboxes)
	if use.Volumes > 0 {
		add("volumes", &use.Volumes)
	}
	add("cached installs", &use.Installs)
	add("tools", &use.Tools)
	if use.RunCaches > 0 {
		add("caches of run", &use.RunCaches)
	}
	add("repositories", &use.Repositories)
	add("trash", &use.Trash)
	if use.Partial {
		parts = append(parts, "and more than could be counted in time")
	}
	return strings.Join(parts, ", ")
}

// noteDisk is for a `status` that has found no sandbox to show.
func noteDisk(ctx context.Context, env *Env) error {
	host, err := env.Host()
	if err != nil || env.JSON || ctx.Err() != nil {
		return err
	}
	if text := describeDisk(measureDisk(ctx, host, nil)); text != "" {
		env.printer.Sayf("Disk use: %s.", text)
	}
	return nil
}
