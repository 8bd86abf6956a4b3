package toolchain

import (
	"path"

	"foundry/internal/toolchain/versions"
)

// kind is what foundry knows of a tool. One that it doesn't know is conda-forge's package of that name.
type kind struct {
	// conda or npm is its package, if that has another name or source.
	conda, npm string
	// version is the command that prints its version, if that isn't NAME --version.
	version []string
	// series counts the first numbers that versions share if one can stand in for the other. Zero means one.
	series int
	// usual is the series to fetch if a request allows it, where the newest is too new for many projects.
	usual string
	// runsOn is a tool that it needs beside it.
	runsOn string
}

var kinds = map[string]kind{
	"go":        {version: []string{"go", "version"}, series: 2},
	"node":      {conda: "nodejs", usual: "24"},
	"npm":       {npm: "npm", runsOn: "node"},
	"pnpm":      {npm: "pnpm", usual: "10", runsOn: "node"},
	"yarn":      {npm: "yarn", runsOn: "node"},
	"python":    {version: []string{"python3", "--version"}, series: 2, usual: "3.13"},
	"pip":       {version: []string{"python3", "-m", "pip", "--version"}},
	"rust":      {version: []string{"rustc", "--version"}},
	"ruby":      {series: 2, usual: "3.4"},
	"java":      {conda: "openjdk", version: []string{"javac", "-version"}, usual: "21"},
	"maven":     {version: []string{"mvn", "--version"}, runsOn: "java"},
	"gradle":    {runsOn: "java"},
	"kotlin":    {version: []string{"kotlinc", "-version"}, runsOn: "java"},
	"fd":        {conda: "fd-find"},
	"helm":      {conda: "kubernetes-helm", version: []string{"helm", "version"}},
	"kubectl":   {conda: "kubernetes-client", version: []string{"kubectl", "version", "--client"}},
	"postgres":  {conda: "postgresql"},
	"r":         {conda: "r-base", version: []string{"R", "--version"}},
	"ripgrep":   {version: []string{"rg", "--version"}},
	"shfmt":     {conda: "go-shfmt"},
	"task":      {conda: "go-task"},
	"yq":        {conda: "go-yq"},
	"tmux":      {version: []string{"tmux", "-V"}},
	"zig":       {version: []string{"zig", "version"}, series: 2},
	"aws-cli":   {conda: "awscli", version: []string{"aws", "--version"}},
	"awscli":    {version: []string{"aws", "--version"}},
	"terraform": {version: []string{"terraform", "version"}},
}

// yarnBerry is the package of Yarn 2 and later.
const yarnBerry = "@yarnpkg/cli-dist"

// wantOf returns the package that a request means.
func wantOf(request versions.Request) Want {
	want := Want{Source: FromConda, Package: request.Tool, Version: request.Version}
	atLeast := func(version string) bool { return versions.Compare(version, "2") >= 0 }
	switch known := kinds[request.Tool]; {
	case request.Tool == "yarn" && (want.Version.Latest || atLeast(want.Version.Prefix) || atLeast(want.Version.Min)):
		want.Source, want.Package = FromNPM, yarnBerry
	case known.npm != "":
		want.Source, want.Package = FromNPM, known.npm
	case known.conda != "":
		want.Package = known.conda
	}
	return want
}

// nameOf returns the usual name of the tool that a package holds.
func nameOf(pack string) string {
	if pack == yarnBerry {
		return "yarn"
	}
	if _, known := kinds[pack]; !known {
		for name, known := range kinds {
			if known.conda == pack {
				return name
			}
		}
	}
	return pack
}

// recipe is how a package of conda-forge is installed, if not simply with all that it depends on.
type recipe struct {
	// with are further packages whose programs count as its own.
	with []string
	// omit are patterns of the packages that it can do without.
	omit []string
	// alone leaves out all that it depends on: the Java that it runs on is the sandbox's.
	alone bool
	// drop is a large folder that it can do without.
	drop string
	// files replace those of the package.
	files map[string]string
	// compiles says that it calls a C compiler by the name of conda's own.
	compiles bool
	// variable is set to the folder home of its prefix. That also overrides what an image sets for its own version.
	variable, home string
}

// compilers are conda's own, in whose place a tool uses the image's, with the image's libraries.
var compilers = []string{
	"gcc*", "gxx*", "gfortran*", "binutils*", "ld_impl*", "sysroot*", "kernel-headers*", "*-devel_*", "libsanitizer",
}

// gemrc replaces conda's, which installs gems into the read-only prefix. Without this setting, a gem's program would
// look for Ruby in its own folder.
const gemrc = "custom_shebang: $ruby\n"

var recipes = map[string]recipe{
	"go":      {omit: compilers, compiles: true, variable: "GOROOT", home: "go"},
	"python":  {with: []string{"pip"}, omit: compilers},
	"rust":    {omit: compilers, drop: "share/doc"},
	"ruby":    {compiles: true, files: map[string]string{"etc/gemrc": gemrc}},
	"openjdk": {variable: "JAVA_HOME", home: "lib/jvm"},
	"maven":   {alone: true},
	"gradle":  {alone: true},
	"kotlin":  {alone: true},
}

// Environment returns the variables that tools need, beside their SearchPath.
func Environment(tools []Tool) map[string]string {
	env := map[string]string{}
	for _, tool := range OnPath(tools) {
		if r := recipes[tool.Package]; tool.Source == FromConda && r.variable != "" {
			env[r.variable] = path.Join(tool.Prefix(), r.home)
		}
	}
	return env
}
