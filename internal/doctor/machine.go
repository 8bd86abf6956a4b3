package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/git"
	"foundry/internal/hostprogram"
	"foundry/internal/image"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/network"
)

// machine holds what its earlier checks have found, for the later ones.
type machine struct {
	host   *record.Host
	box    *record.Sandbox // may be nil
	config *config.Config
	engine backend.Backend
	facts  backend.Facts
	// enforces says that the engine can do all that the settings ask for.
	enforces bool
}

func (m *machine) probes() []probe {
	all := []probe{
		{"git", m.git}, {"config", m.readConfig}, {"engine", m.reachEngine}, {"image", m.image},
		{"subnet pool", m.pool}, {"home", m.home}, {"disk", m.disk}, {"credentials", m.credentials}, {"path", m.path},
		{"agents", m.programs}, {"limits", m.enforcement}, {"isolation", m.isolation},
	}
	if m.endpoint().OnCluster() {
		all[slices.IndexFunc(all, func(p probe) bool { return p.name == "subnet pool" })] = probe{"rights", m.rights}
	}
	return all
}

func (m *machine) path(context.Context) Check {
	trusted, dropped, err := hostprogram.Path()
	if err != nil {
		return failed(err, "")
	}
	if len(dropped) > 0 {
		return ok("foundry runs no program from these, which are relative or which a sandbox could write: %q", dropped)
	}
	return ok("foundry takes its programs from all %d folders", len(trusted))
}

func (m *machine) git(ctx context.Context) Check {
	version, err := git.Version(ctx)
	if err == nil && slices.Compare(numbers(version), numbers(git.MinimumVersion)) < 0 {
		err = fmt.Errorf("git %s is too old", version)
	}
	return ok("%s", version).unless(err, "install git "+git.MinimumVersion+" or later")
}

// numbers reads the numbers that a version such as 2.45.0.rc1 begins with.
func numbers(version string) (all []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, err := strconv.Atoi(part)
		if err != nil {
			break
		}
		all = append(all, number)
	}
	return all
}

func (m *machine) readConfig(ctx context.Context) Check {
	result, err := plan.ConfigHere(ctx, m.host)
	if err != nil {
		return failed(err, "fix the file; `foundry config path` says where yours is")
	}
	m.config = &result.Config
	if len(result.Withheld) > 0 {
		return warned("this repository asks for settings that you haven't granted", "`foundry trust` shows them")
	}
	return ok("valid")
}

func (m *machine) image(ctx context.Context) Check {
	if m.engine == nil || m.config == nil {
		return skipped("needs the engine and the config")
	}
	images, err := plan.Images(ctx, m.host, m.engine, *m.config)
	if err != nil {
		return skipped(err.Error())
	}
	name := m.config.Image
	repair := func(ctx context.Context) error {
		_, err := images.Obtain(ctx, image.Request{Name: name, OrDefault: m.config.Image == "", AsUser: true})
		return err
	}
	if name != "" && m.endpoint().OnCluster() {
		// Nothing is pulled, so this only asks the registry.
		return ok("%s", name).unless(repair(ctx), "check the setting image")
	} else if name == "" {
		name, err = image.DefaultName(m.config.Build)
	}
	id := ""
	if err == nil {
		id, err = images.Backend.ImageID(ctx, name)
	}
	switch {
	case err != nil:
		return failed(err, "check the setting image")
	case id != "":
		return ok("%s", name)
	case m.box != nil:
		return warned(name+" is not there for new sandboxes", "`foundry doctor --fix` gets it")
	case m.config.Image == "":
		return warned(name+" is not built yet", "the first `foundry new` builds it, as does `foundry build`").
			repairedBy(repair)
	}
	return failed(fmt.Errorf("the engine has no image %s", name), "`foundry doctor --fix` pulls it").repairedBy(repair)
}

func (m *machine) pool(ctx context.Context) Check {
	if m.engine == nil || m.config == nil {
		return skipped("needs the engine and the config")
	}
	lister, err := backend.As[backend.SubnetLister](m.engine)
	if err != nil {
		return skipped(err.Error())
	}
	routes, err := network.HostRoutes()
	if err != nil {
		return failed(err, "let foundry read the routing table")
	}
	subnets, err := lister.Subnets(ctx)
	if err != nil {
		return failed(err, "start Docker")
	}
	next, err := network.FreeSubnet(m.config.Network.Pool.Prefix, append(routes, subnets...))
	return ok("%s, with %s free", m.config.Network.Pool, next).unless(err, "")
}

func (m *machine) home(context.Context) Check {
	home := m.host.Home
	info, err := os.Stat(string(home))
	switch {
	case errors.Is(err, fs.ErrNotExist) && unix.Access(nearest(string(home)), unix.W_OK) == nil:
		return ok("%s will be made by the proof of isolation, or else on first use", home)
	case err != nil || !info.IsDir() || unix.Access(string(home), unix.W_OK) != nil:
		return failed(fmt.Errorf("%s is not a folder that you can write", home),
			"set FOUNDRY_HOME to a folder of your own")
	case info.Mode().Perm()&0o077 != 0:
		const fix = "`foundry doctor --fix` closes it, as does the next `foundry new`"
		return warned(fmt.Sprintf("other users can open %s", home), fix).
			repairedBy(func(context.Context) error { return home.Create() })
	}
	return ok("%s", home)
}

// nearest returns path, or the closest folder above it that exists.
func nearest(path string) string {
	for _, err := os.Stat(path); err != nil && path != "/"; _, err = os.Stat(path) {
		path = filepath.Dir(path)
	}
	return path
}

func (m *machine) disk(context.Context) Check {
	const little, tooLittle = 2 << 30, 100 << 20
	const fix = "free some space; `foundry prune --trash` removes what foundry can spare"
	var stats unix.Statfs_t
	if err := unix.Statfs(nearest(string(m.host.Home)), &stats); err != nil {
		return failed(fmt.Errorf("measure the disk: %w", err), "check FOUNDRY_HOME")
	}
	free := float64(stats.Bavail) * float64(stats.Bsize)
	detail := units.HumanSizeWithPrecision(free, 3) + " free"
	switch {
	case free < tooLittle:
		return failed(errors.New("only "+detail), fix)
	case free < little:
		return warned("only "+detail, fix)
	}
	return ok("%s", detail)
}

func (m *machine) credentials(ctx context.Context) Check {
	if m.config == nil {
		return skipped("needs the config")
	}
	grants, err := m.config.Grants(m.host.Home, m.host.Getenv)
	if err == nil {
		grants, _, err = credentials.Available(ctx, grants, m.host.Getenv, m.host.Report)
	}
	if err != nil {
		return failed(err, "set it, or take it out of the config")
	}
	if len(grants) == 0 {
		return warned("none found",
			"run `foundry login claude`, or the same for codex, gemini or opencode, or export the agent's API key")
	}
	names := make([]string, len(grants))
	for i, grant := range grants {
		if names[i] = grant.Env; grant.From.Login != "" {
			names[i] += " (" + grant.From.String() + ")"
		}
	}
	return ok("%s", strings.Join(names, ", "))
}
