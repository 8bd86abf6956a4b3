package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/internal/image/imagebuild"
)

// Of a service's keys, those in neither list are ignored.
const (
	supportedKeys = `build command configs container_name cpus depends_on entrypoint env_file environment expose
		extends healthcheck hostname image init links mem_limit network_mode networks platform ports profiles
		read_only restart secrets shm_size stdin_open stop_signal tmpfs tty user volumes working_dir`
	refusedKeys = `cap_add cgroup cgroup_parent device_cgroup_rules devices dns external_links extra_hosts gpus
		ipc pid privileged provider runtime security_opt sysctls use_api_socket userns_mode uts volume_driver
		volumes_from`
)

// converter makes one Service.
type converter struct {
	*project
	ctx   context.Context
	model *types.Project
	from  types.ServiceConfig
	to    Service
}

func (c *converter) convert(keys []string) Service {
	from := c.from
	c.to = Service{
		Name: from.Name, Image: from.Image, ImageVariable: c.private[from.Image], Source: c.source,
		Profiles: from.Profiles, Entrypoint: from.Entrypoint, Command: from.Command, Hostname: from.Hostname,
		User: from.User, WorkingDir: from.WorkingDir, StopSignal: from.StopSignal, Tmpfs: from.Tmpfs,
		Init: from.Init != nil && *from.Init, ReadOnly: from.ReadOnly, Stdin: from.StdinOpen, TTY: from.Tty,
		Restart: from.Restart != "" && from.Restart != types.RestartPolicyNo,
		Memory:  int64(from.MemLimit), CPUs: float64(from.CPUS), ShmSize: int64(from.ShmSize),
	}
	for _, key := range keys {
		if slices.Contains(strings.Fields(refusedKeys), key) {
			c.to.Refused = append(c.to.Refused, key)
		} else if !slices.Contains(strings.Fields(supportedKeys), key) && !strings.HasPrefix(key, "x-") {
			c.to.Ignored = append(c.to.Ignored, key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(from.DependsOn)) {
		on := from.DependsOn[name]
		c.to.DependsOn = append(c.to.DependsOn, Dependency{name, on.Condition, !on.Required})
	}
	c.platform()
	c.health()
	c.network()
	c.to.Problem = cmp.Or(c.ports(), c.environment(), c.build(), c.mounts(), c.sharedFiles())
	return c.to
}

var platformPattern = regexp.MustCompile(`^(?:linux/)?([a-z0-9_]{1,16})(/v[0-9.]{1,4})?$`)

// platform takes one for Linux, in Go's words.
func (c *converter) platform() {
	parts := platformPattern.FindStringSubmatch(strings.ToLower(c.from.Platform))
	if parts != nil && parts[1] != "linux" {
		cpu := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64", "i386", "386").Replace(parts[1])
		c.to.Platform = "linux/" + cpu + parts[2]
	} else if c.from.Platform != "" {
		c.to.Ignored = append(c.to.Ignored, "platform")
	}
}

func (c *converter) health() {
	check := c.from.HealthCheck
	if check == nil {
		return
	}
	duration := func(d *types.Duration) time.Duration { return time.Duration(*cmp.Or(d, new(types.Duration))) }
	c.to.Health = &Health{
		check.Test, duration(check.Interval), duration(check.Timeout), duration(check.StartPeriod),
		*cmp.Or(check.Retries, new(uint64)),
	}
	if check.Disable {
		c.to.Health = &Health{Test: []string{"NONE"}}
	}
}

func (c *converter) network() {
	from, to := c.from, &c.to
	aliases := []string{from.ContainerName, from.Hostname}
	for _, network := range from.Networks {
		if network != nil {
			aliases = append(aliases, network.Aliases...)
		}
	}
	for _, other := range c.model.Services {
		for _, link := range other.Links {
			if alias, ok := strings.CutPrefix(link, from.Name+":"); ok {
				aliases = append(aliases, alias)
			}
		}
	}
	slices.Sort(aliases)
	to.Aliases = slices.DeleteFunc(slices.Compact(aliases), func(a string) bool { return a == "" || a == from.Name })
	if from.ContainerName != "" && from.ContainerName != from.Name {
		to.noteRewrite("container_name %s is only a name on the sandbox's network", from.ContainerName)
	}
	switch other, shares := strings.CutPrefix(from.NetworkMode, types.ServicePrefix); {
	case shares:
		to.sharesWith = other
	case from.NetworkMode != "" && from.NetworkMode != "bridge":
		to.Refused = append(to.Refused, "network_mode "+from.NetworkMode)
		// The file expects to find it on localhost.
		to.SharesLocalhost = from.NetworkMode == "host"
	}
}

func (c *converter) ports() error {
	for _, port := range c.from.Ports {
		if cmp.Or(port.Protocol, "tcp") != "tcp" {
			c.to.Ignored = append(c.to.Ignored, fmt.Sprintf("port %d/%s", port.Target, port.Protocol))
			continue
		}
		first, _, _ := strings.Cut(cmp.Or(port.Published, "0"), "-")
		published, err := strconv.ParseUint(first, 10, 16)
		if err != nil || port.Target == 0 || port.Target > math.MaxUint16 {
			return fmt.Errorf("%s:%d is not a pair of ports", port.Published, port.Target)
		}
		c.to.Ports = append(c.to.Ports, Port{cmp.Or(uint16(published), uint16(port.Target)), uint16(port.Target)})
	}
	for _, text := range c.from.Expose {
		if port, err := strconv.ParseUint(strings.TrimSuffix(text, "/tcp"), 10, 16); err == nil {
			c.to.Exposed = append(c.to.Exposed, uint16(port))
		}
	}
	return nil
}

func (c *converter) environment() error {
	c.to.Env = map[string]string{}
	for _, file := range c.from.EnvFiles {
		name, err := c.resolve(".", file.Path)
		if err != nil {
			c.to.Refused = append(c.to.Refused, "the host's env_file "+file.Path)
			continue
		}
		switch found, err := c.readEnv(c.ctx, name, file.Format, c.variables); {
		case err == nil:
			maps.Copy(c.to.Env, found.values())
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case bool(file.Required):
			// Most env files are ignored by git, and many services start without them.
			c.to.noteRewrite("env_file %s is not among its files, and counts as empty", name)
		}
	}
	maps.Copy(c.to.Env, c.from.Environment.Resolve(c.variables.lookup).ToMapping())
	return nil
}

func (c *converter) build() error {
	from := c.from.Build
	if from == nil {
		return nil
	}
	if strings.Contains(from.Context, "://") || strings.HasPrefix(from.Context, "git@") {
		return errors.New("its build context is a URL, and has to be a folder")
	}
	recipe := imagebuild.Recipe{
		Dir: c.source.Set.Dir(), Inline: from.DockerfileInline, Target: from.Target, Args: from.Args.ToMapping(),
	}
	var err error
	if recipe.Context, err = c.resolve(".", from.Context); err == nil && recipe.Inline == "" {
		recipe.Dockerfile, err = c.resolve(recipe.Context, cmp.Or(from.Dockerfile, "Dockerfile"))
	}
	c.to.Refused = append(c.to.Refused, thoseSet(map[string]bool{
		"build.ssh": len(from.SSH) > 0, "build.secrets": len(from.Secrets) > 0, "build.privileged": from.Privileged,
		"build.additional_contexts": len(from.AdditionalContexts) > 0, "build.network": from.Network != "",
		"build.entitlements": len(from.Entitlements) > 0, "build.extra_hosts": len(from.ExtraHosts) > 0,
	})...)
	slices.Sort(c.to.Refused)
	if err == nil {
		c.to.Build = &recipe
	}
	return err
}
