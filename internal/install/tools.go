package install

import (
	"path"
	"regexp"
	"slices"
)

// The names of the files that decide what each tool installs.
var (
	goInputs      = []string{"go.mod", "go.sum", "go.work", "go.work.sum"}
	cargoInputs   = []string{"Cargo.toml", "Cargo.lock"}
	bundlerInputs = []string{"Gemfile", "Gemfile.lock", "*.gemspec"}
	jvmInputs     = []string{"pom.xml", "*.gradle", "*.gradle.kts", "gradle.properties", "libs.versions.toml"}
	pythonInputs  = []string{
		"uv.lock", "uv.toml", "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "constraints*.txt",
		"poetry.lock", "Pipfile", "Pipfile.lock",
	}
)

func goStep(at folder) (Step, bool) {
	s := Step{Tool: "Go", Dir: at.dir, names: goInputs}
	// With -exec, the tests and all that they import are compiled and vetted as for `go test`, and none runs.
	s.Warm = []string{"go", "test", "-exec", "true", "./..."}
	if !at.has("go.mod") {
		s.Warm[len(s.Warm)-1] = "work"
	}
	if (at.has("go.sum") || at.has("go.work.sum")) && !at.has("vendor/modules.txt") {
		s.Commands = s.command("go mod download")
	}
	return s, at.has("go.mod") || at.has("go.work")
}

// VirtualEnv is the folder that a project's Python packages go to.
const VirtualEnv = ".venv"

// VirtualEnvs lists the virtual environments that Detect's steps make for a commit's files, innermost first.
func VirtualEnvs(has func(name string) bool, workdir string) (folders []string) {
	for _, dir := range slices.Backward(foldersDownTo(workdir)) {
		if has(path.Join(dir, "uv.lock")) || has(path.Join(dir, "requirements.txt")) {
			folders = append(folders, path.Join(dir, VirtualEnv))
		}
	}
	return folders
}

func pythonStep(at folder) (Step, bool) {
	s := Step{Tool: "uv", Dir: at.dir, Folder: VirtualEnv, outputs: []string{VirtualEnv}, names: pythonInputs}
	if at.has("uv.lock") {
		s.Commands = s.command("uv sync --frozen --link-mode=copy") // It warns that it can't link across mounts.
		s.rebuild = s.Commands
		// uv copies a folder of the project that is not editable, and the lock file has no checksum of it.
		for _, dir := range at.pathsIn("uv.lock", `(?m)^source = \{ directory = "([^"]+)"`) {
			s.paths = append(s.paths, path.Join(literal(dir), "**"))
		}
		return s, true
	}
	if !at.has("requirements.txt") {
		return s, false
	}
	s.Tool, s.Unpinned, s.paths = "pip", true, []string{path.Join(literal(at.dir), "requirements/**")}
	var files []string
	wanted := false
	for _, name := range []string{
		"requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt",
		"test-requirements.txt",
	} {
		if !at.has(name) {
			continue
		}
		text := at.text(name)
		files, wanted = append(files, "-r", name), wanted || regexp.MustCompile(`(?m)^\s*[^#\s]`).Match(text)
		s.files = append(s.files, at.pathsIn(name, `(?m)^\s*(?:-r|-c|--requirement|--constraint)[ \t=]*(\S+)`)...)
		// pip copies a folder of the project that it is told to install.
		if regexp.MustCompile(`(?m)^\s*\.`).Match(text) {
			s.paths = append(s.paths, path.Join(literal(at.dir), "**"))
		}
	}
	// Debian's Python has no ensurepip, so the image's own pip serves the environment.
	s.rebuild = s.command(VirtualEnv+"/bin/python -m pip install --disable-pip-version-check", files...)
	s.Commands = append(s.command("python3 -m venv --without-pip --system-site-packages", VirtualEnv), s.rebuild...)
	return s, wanted
}

func cargoStep(at folder) (Step, bool) {
	s := Step{Tool: "cargo", Dir: at.dir, names: cargoInputs}
	s.Commands, s.paths = s.command("cargo fetch --locked"), []string{"**/.cargo/config", "**/.cargo/config.toml"}
	return s, at.has("Cargo.lock")
}

func bundlerStep(at folder) (Step, bool) {
	s := Step{Tool: "Bundler", Dir: at.dir, names: bundlerInputs, paths: []string{"**/.bundle/config"}}
	s.Commands, s.outputs = s.command("bundle install"), []string{".bundle", "bundle", "vendor"}
	return s, at.has("Gemfile.lock")
}

func mavenStep(at folder) (Step, bool) {
	s := Step{Tool: "Maven", Dir: at.dir, names: []string{"pom.xml"}, paths: []string{"**/.mvn/**"}}
	// In a build of several modules, this goal fails for those that need another. What it got until then serves.
	s.Warm = []string{"mvn", "--batch-mode", "--fail-never", "dependency:go-offline"}
	return s, at.has("pom.xml")
}
