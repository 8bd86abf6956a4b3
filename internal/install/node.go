package install

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/parse"
)

var (
	nodeInputs = []string{
		"package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "pnpm-lock.yaml", "pnpm-workspace.yaml",
		".pnpmfile.*", "yarn.lock", ".yarnrc", ".yarnrc.yml", "bun.lock", "bun.lockb", "bunfig.toml",
		// Patches are applied to the packages, and Prisma generates its client among them.
		"*.patch", "*.prisma",
	}
	nodeOutputs = []string{
		"node_modules", ".pnpm-store", ".yarn", ".pnp.cjs", ".pnp.js", ".pnp.loader.mjs", ".pnp.data.json",
	}
)

// manifest is a package.json.
type manifest struct {
	Name                 string            `json:"name"`
	PackageManager       string            `json:"packageManager"`
	Scripts              map[string]string `json:"scripts"`
	Workspaces           json.RawMessage   `json:"workspaces"`
	Dependencies         map[string]string `json:"dependencies"`
	DevDependencies      map[string]string `json:"devDependencies"`
	OptionalDependencies map[string]string `json:"optionalDependencies"`

	unreadable bool
}

// manifest returns the fields that have their usual types. What is wrong with the rest is for the package tool to say.
func (f folder) manifest() (m manifest) {
	value, err := parse.JSON(f.text("package.json"))
	if m.unreadable = err != nil; err == nil {
		_ = json.Unmarshal(value.Pack(), &m) // It goes on after a field of another type.
	}
	return m
}

func (m manifest) needs() []map[string]string {
	return []map[string]string{m.Dependencies, m.DevDependencies, m.OptionalDependencies}
}

// workspaces returns the globs for the folders of the packages that are installed together with this one.
func (f folder) workspaces() (globs []string) {
	var listed struct {
		Packages []string `json:"packages" yaml:"packages"`
	}
	documents, err := parse.YAML(f.text("pnpm-workspace.yaml"), &parse.Budget{})
	if err == nil && len(documents) > 0 && documents[0].Decode(&listed) == nil && len(listed.Packages) > 0 {
		return listed.Packages
	}
	if own := f.manifest().Workspaces; json.Unmarshal(own, &globs) != nil && json.Unmarshal(own, &listed) == nil {
		return listed.Packages
	}
	return globs
}

// nodeTool picks the package tool: the one that the manifest names, or else the one whose lock file is there.
func nodeTool(at folder, m manifest) (tool string, locked bool) {
	named, _, _ := strings.Cut(m.PackageManager, "@")
	locks := [][]string{
		{"pnpm", "pnpm-lock.yaml"}, {"yarn", "yarn.lock"}, {"npm", "package-lock.json", "npm-shrinkwrap.json"},
		{"bun", "bun.lock", "bun.lockb"},
	}
	for _, each := range locks {
		if each[0] == named {
			return named, slices.ContainsFunc(each[1:], at.has)
		}
	}
	for _, each := range locks {
		if slices.ContainsFunc(each[1:], at.has) {
			return each[0], true
		}
	}
	if at.has("pnpm-workspace.yaml") {
		return "pnpm", false
	}
	return "npm", false
}

// nodeStep installs a package.json that has no lock file too, and writes none. inWorkspaces says that one above has
// workspaces, and so has installed it already.
func nodeStep(at folder, inWorkspaces bool) (Step, bool) {
	if !at.has("package.json") {
		return Step{}, false
	}
	m := at.manifest()
	tool, locked := nodeTool(at, m)
	s := Step{Tool: tool, Dir: at.dir, Unpinned: !locked, Folder: "node_modules"}
	s.names, s.outputs, s.paths = nodeInputs, nodeOutputs, []string{"**/.yarn/{releases,plugins}/**"}
	modernYarn := tool == "yarn" && (bytes.Contains(at.text("yarn.lock"), []byte("\n__metadata:")) ||
		regexp.MustCompile(`^yarn@([2-9]|\d\d)`).MatchString(m.PackageManager))
	var frozen, relaxed, unlocked, rebuild string
	hooks := []string{"preinstall", "install", "postinstall", "prepublish", "prepare"}
	switch {
	case modernYarn: // It can't install without writing a lock file.
		frozen, rebuild, hooks = "yarn install --immutable", "yarn rebuild", hooks[:3]
	case tool == "yarn":
		const yarn = "yarn install --non-interactive "
		frozen, relaxed, unlocked = yarn+"--frozen-lockfile", yarn+"--pure-lockfile", yarn+"--no-lockfile"
		rebuild = relaxed + " --force --prefer-offline"
	case tool == "pnpm":
		frozen, unlocked, rebuild = "pnpm install --frozen-lockfile", "pnpm install --no-lockfile", "pnpm rebuild"
		hooks = slices.Delete(hooks, 3, 4)
	case tool == "bun":
		frozen, unlocked = "bun install --frozen-lockfile", "bun install --no-save"
	default:
		const quiet = " --no-audit --no-fund --no-update-notifier"
		frozen, relaxed, unlocked = "npm ci"+quiet, "npm install --no-save"+quiet, "npm install --no-package-lock"+quiet
		rebuild = "npm rebuild" + quiet
	}
	packages := readPackages(at, m)
	wanted := m.unreadable || slices.ContainsFunc(packages, func(p nodePackage) bool {
		return slices.ContainsFunc(p.needs(), func(needs map[string]string) bool { return len(needs) > 0 })
	})
	if !locked && (inWorkspaces || !wanted || unlocked == "") {
		return s, false
	}
	if s.Commands = s.command(frozen); !locked {
		s.Commands = s.command(unlocked)
	} else if relaxed != "" {
		s.relaxed = s.command(relaxed)
	}
	if rebuild != "" {
		s.rebuild = s.command(rebuild)
	}
	noScripts := regexp.MustCompile(`(?m)^\s*ignore-scripts\s*=\s*"?true`).Match(at.text(".npmrc")) && !modernYarn
	for _, p := range packages {
		if s.paths = append(s.paths, p.localInputs()...); !noScripts {
			s.scripts = append(s.scripts, p.scriptCommands(tool, hooks, !modernYarn)...)
		}
	}
	return s, true
}
