package plan

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/git"
	"foundry/internal/hostpath"
	"foundry/internal/install"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/state"
)

// planInstall works out how the sandbox gets its dependencies. Settings.Env must hold the variables that the user and
// the project have stated, and none that foundry adds for the registries.
func (p *Plan) planInstall() {
	s := &p.Box.Settings
	s.Install = record.InstallSettings{Commands: p.Config.Install.Commands(), Inputs: p.Config.InstallInputs}
	s.Install.Auto = p.Config.Install == config.InstallAuto && !hasOwnSetUp(p.project.Create, p.configValues)
	if p.Request.NoInstall || !s.Install.Auto && len(s.Install.Commands) == 0 {
		s.Install = record.InstallSettings{}
		return
	}
	if s.Install.Auto && p.base.tree != nil {
		addVirtualEnvs(s, p.base.tree)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		value := s.Env[name]
		switch {
		case name == "PATH", setIn(p.configValues, "env."+name, config.Project) && value == p.Config.Env[name]:
			s.Install.Variables = append(s.Install.Variables, name)
		case !steersInstall(name), p.knownSecrets().InVariable(name, ""):
			p.keptFromInstall = append(p.keptFromInstall, name)
		case credentials.MayBeSecret(name, value):
			// Without it, a private package's name would be looked up in the public registry.
			s.Install.Uncached = true
		default:
			s.Install.Variables = append(s.Install.Variables, name)
		}
	}
	dirs := searchPath(p.Box, p.Runtime.image)
	changesTools := func(m hostpath.Mount) bool { return holdsToolSettings(m.Target) || holdsPrograms(m.Target, dirs) }
	s.Install.Uncached = s.Install.Uncached || slices.ContainsFunc(s.Mounts, changesTools) ||
		slices.ContainsFunc(p.copies, func(c hostpath.CopySpec) bool { return holdsToolSettings(c.Target) })
}

// hasOwnSetUp reports whether the project says by other means how it is made ready, and hasn't asked for both. The
// set-up commands in the user's own config are for every project, and don't count.
func hasOwnSetUp(create []devcontainer.Stage, values []config.Value) bool {
	// Nor do those that come with an image or a Feature.
	stages := len(slices.DeleteFunc(slices.Clone(create), func(s devcontainer.Stage) bool { return s[0].Optional }))
	for _, value := range values {
		if value.Key == "setup" && value.Layer == config.User {
			stages--
		}
	}
	return stages > 0 && !setIn(values, "install", config.Project, config.Local, config.Environment)
}

func setIn(values []config.Value, key string, layers ...config.Layer) bool {
	return slices.ContainsFunc(values, func(v config.Value) bool {
		return v.Key == key && slices.Contains(layers, v.Layer)
	})
}

// addVirtualEnvs puts the programs of the project's Python packages first on the PATH, as activating would.
func addVirtualEnvs(s *record.Settings, tree *git.Tree) {
	has := func(name string) bool {
		_, tracked := tree.Entries[name]
		return tracked
	}
	for _, folder := range slices.Backward(install.VirtualEnvs(has, s.Workdir)) {
		rest, chosen := s.Env["PATH"]
		if !chosen {
			rest = "$PATH"
		}
		bin := path.Join(hostpath.Workspace, folder, "bin")
		if !strings.Contains(bin, ":") && !strings.Contains(rest, bin) {
			s.Env["PATH"] = bin + ":" + rest
		}
	}
}

// steersInstall reports whether package tools read a variable. Bundler's with "__" in the name are logins.
func steersInstall(name string) bool {
	const pattern = `^(?i:npm|node|yarn|pnpm|corepack|bun|cgo|pip|uv|cargo|bundle|maven|java)_|^GO[A-Z0-9]+$|` +
		`^(CI|HUSKY|CC|CXX|[A-Z]+FLAGS|PYTHON[A-Z]*)$|SKIP_.*DOWNLOAD|_INSTALL_BINARY$`
	return regexp.MustCompile(pattern).MatchString(name) && !strings.Contains(name, "__")
}

// holdsToolSettings reports whether a mount or a copy at target may tell package tools where their packages are.
func holdsToolSettings(target string) bool {
	return slices.ContainsFunc([]string{
		".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pnpm", ".config/go/env", ".config/pip", ".pip",
		".config/uv", ".cargo/config.toml", ".bundle/config", ".m2/settings.xml",
	}, func(name string) bool {
		inHome := path.Join(hostpath.GuestHome, name)
		return state.Within(inHome, target) || state.Within(target, inHome) || strings.HasSuffix(target, "/"+name)
	})
}

// holdsPrograms reports whether a mount at target covers a folder of the PATH dirs, outside the home.
func holdsPrograms(target, dirs string) bool {
	return slices.ContainsFunc(strings.Split(dirs, ":"), func(dir string) bool {
		return state.Within(dir, target) && !state.Within(dir, hostpath.GuestHome)
	})
}
