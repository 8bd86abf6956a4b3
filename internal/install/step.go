// Package install works out how a project's dependencies are installed, keeps what such an install left, and gives
// each sandbox a copy. All that it reads is hostile. It runs nothing of a project's, starts no container, and knows
// no sandbox's record. It is not an API.
package install

import (
	"path"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

// Command is a program to run in a folder of the workspace, given from its top.
type Command struct {
	Dir  string
	Args []string
}

// Line is the command as a person would type it.
func (c Command) Line() string {
	if len(c.Args) == 3 && c.Args[0] == "sh" {
		return c.Args[2]
	}
	return strings.Join(c.Args, " ")
}

// String is the start of Line, for a message.
func (c Command) String() string {
	first, _, _ := strings.Cut(strings.TrimSpace(c.Line()), "\n")
	return safefs.Abridge(first)
}

// Step is one package tool's install in one folder, or the commands that the config states. Each has its own entries
// in the cache, so that a change to go.sum doesn't cost the node_modules.
type Step struct {
	// Tool names it in messages.
	Tool, Dir string
	Commands  []Command
	// Stated says that the commands are the config's. All that they leave in ignored files is then their output.
	Stated bool
	// Unpinned says that the same inputs may give newer packages another day.
	Unpinned bool
	// Warm fills a build cache. Nothing is lost if it fails, or is cut short.
	Warm []string
	// Folder is the one in Dir that holds the packages, or "" if the home does.
	Folder string

	// relaxed replaces Commands where a manifest may be ahead of its lock file.
	relaxed []Command
	// scripts are the project's own install scripts, and rebuild repeats those of its dependencies.
	scripts, rebuild []Command
	// outputs are names of what it makes in the workspace.
	outputs []string
	// names are globs for the names of its inputs, at any depth below Dir, and paths are for further ones from the top.
	names, paths []string
	// files are further inputs, by their exact paths.
	files []string
}

// Title names the step in messages.
func (s Step) Title() string {
	switch {
	case s.Stated:
		return "the project's dependencies"
	case s.Dir != ".":
		return "the " + s.Tool + " packages in " + s.Dir
	}
	return "the " + s.Tool + " packages"
}

// InSandbox returns the commands for files that may differ from the commit's.
func (s Step) InSandbox() []Command {
	if s.relaxed != nil {
		return s.relaxed
	}
	return s.Commands
}

// AfterCopy returns what has to run in each sandbox that got a copy of entry, as it acts outside the output.
func (s Step) AfterCopy(entry Entry) []Command {
	if len(s.scripts) == 0 && entry.ActsOutside {
		return s.rebuild
	}
	return s.scripts
}

// ToolCheck returns the name of the step's package tool, and a command that fails where that is missing.
func (s Step) ToolCheck() (name string, args []string) {
	if s.Tool == "pip" {
		return s.Tool, []string{"sh", "-c", "python3 -c 'import pip'"}
	}
	name = s.Commands[0].Args[0]
	return name, []string{"sh", "-c", `command -v "$0"`, name}
}

// Writes reports whether a folder of that name in the workspace may be among the step's outputs.
func (s Step) Writes(name string) bool { return s.Stated || slices.Contains(s.outputs, name) }

func (s Step) command(words string, more ...string) []Command {
	return []Command{{s.Dir, append(strings.Fields(words), more...)}}
}

// Stated returns the step for the config's own commands, which run in workdir.
func Stated(lines []string, workdir string) Step {
	s := Step{Tool: "install", Dir: ".", Stated: true}
	s.names = slices.Concat(nodeInputs, goInputs, pythonInputs, cargoInputs, bundlerInputs, jvmInputs)
	s.outputs = slices.Concat(nodeOutputs, []string{VirtualEnv})
	for _, line := range lines {
		s.Commands = append(s.Commands, Command{workdir, []string{"sh", "-ec", line}})
		// A script that a command names is an input too.
		for _, word := range strings.FieldsFunc(line, endsWord) {
			if word == "make" {
				word = "Makefile"
			}
			s.files = append(s.files, path.Join(workdir, word), strings.TrimPrefix(word, "/workspace/"))
		}
	}
	s.rebuild = s.Commands
	return s
}

func endsWord(c rune) bool { return strings.ContainsRune(" \t\n;&|<>()='\"", c) }

// Detect returns the installs that a workspace's lock files call for, at its top and on the way down to workdir.
func Detect(workspace safefs.Folder, workdir string) (steps []Step) {
	inWorkspaces := false
	for _, dir := range foldersDownTo(workdir) {
		at := folder{workspace, dir}
		if step, found := nodeStep(at, inWorkspaces); found {
			steps, inWorkspaces = append(steps, step), inWorkspaces || len(at.workspaces()) > 0
		}
		for _, detect := range []func(folder) (Step, bool){goStep, pythonStep, cargoStep, bundlerStep, mavenStep} {
			if step, found := detect(at); found {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// foldersDownTo lists the top, dir, and the folders between them, outermost first.
func foldersDownTo(dir string) []string {
	if dir = path.Clean(dir); dir == "." || dir == "/" {
		return []string{"."}
	}
	return append(foldersDownTo(path.Dir(dir)), dir)
}
