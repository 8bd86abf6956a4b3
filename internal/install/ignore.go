package install

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"

	"foundry/internal/safefs"
)

// IgnoreOutputs has git ignore the folders that a step has filled in the sandbox itself.
func (t Target) IgnoreOutputs(step Step) error {
	if step.Folder == "" {
		return nil
	}
	// Without foundry's settings, pnpm puts its store at the top of the project's file system.
	names := []string{path.Join(step.Dir, step.Folder), ".pnpm-store"}
	return t.ignore(slices.DeleteFunc(names, func(name string) bool { return !t.Workspace.Exists(name) }))
}

// ignorable returns what git may ignore of an output. Yarn's folder also gets patches, and vendor any code of
// others. Those are work.
func ignorable(output string) []string {
	switch path.Base(output) {
	case ".yarn":
		return []string{output + "/cache", output + "/unplugged", output + "/install-state.gz"}
	case "vendor":
		return []string{output + "/bundle"}
	}
	return []string{output}
}

// ignore keeps outputs out of `git status`, and so out of checkpoints and the trash, where the project doesn't.
func (t Target) ignore(names []string) error {
	const excludeFile = "info/exclude"
	if len(names) == 0 {
		return nil
	}
	old, err := t.GitDir.ReadFile(excludeFile, 16<<20)
	if err = safefs.IgnoreMissing(err); err != nil {
		return err
	}
	patterns := slices.Clone(old)
	for _, name := range names {
		line := "\n/" + literal(name) + "\n"
		if !strings.Contains(name, "\n") && !bytes.Contains(old, []byte(line)) {
			patterns = append(patterns, line...)
		}
		// Git on the host doesn't read the sandbox's patterns.
		own := path.Join(name, ".gitignore")
		if info, missing := t.Workspace.Lstat(name); missing == nil && info.IsDir() && !t.Workspace.Exists(own) {
			err = errors.Join(err, t.Workspace.WriteFile(own, []byte("*\n"), 0o644))
		}
	}
	return errors.Join(err, t.GitDir.WriteFile(excludeFile, patterns, 0o644))
}
