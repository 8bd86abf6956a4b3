package files

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"foundry/internal/safefs"
)

// plainSettings maps a section, with a dot if it has a name, to the lines that git writes there for a new repository.
// None of them names a program.
var plainSettings = sync.OnceValue(func() map[string]*regexp.Regexp {
	const (
		letter = `[\w\pL\pM+/.]`
		text   = letter + `( *(` + letter + `|[@*~%=,()'-]|:[\w/~]))*`
		ref    = `(` + text + `|"\+?refs/[^"\\\x00-\x20]+")`
	)
	settings := map[string]*regexp.Regexp{}
	for section, lines := range map[string]string{
		"core": `(?i:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|` +
			`sparseCheckout|sparseCheckoutCone) = \w+|worktree = ` + text,
		"extensions": `(?i:objectFormat|refStorage|relativeWorktrees|worktreeConfig) = \w+`,
		"index":      `sparse = \w+`,
		"lfs":        `repositoryformatversion = 0`,
		"user":       `(name|email) = ` + text,
		"submodule":  `active = ` + text,
		"submodule.": `(active|url) = ` + text,
		"branch.":    `remote = ` + text + `|merge = ` + ref + `|rebase = (true|false)`,
		"remote.": `(url|partialclonefilter) = ` + text + `|fetch = ` + ref +
			`|(mirror|promisor) = true|(?i:tagOpt) = --no-tags`,
	} {
		settings[section] = regexp.MustCompile(`^\t(` + lines + `)\n$`)
	}
	return settings
})

// plainLines returns those of a git config that are plain, spelled just as git spells them.
func plainLines(config []byte) (plain []byte) {
	header := regexp.MustCompile(`^\[(\w+)( "[^"\\\x00-\x1f]+")?\]\n$`)
	var allowed *regexp.Regexp
	for line := range bytes.Lines(config) {
		if line[0] == '[' {
			allowed = nil
			if match := header.FindSubmatch(line); match != nil && match[2] != nil {
				allowed = plainSettings()[string(match[1])+"."]
			} else if match != nil {
				allowed = plainSettings()[string(match[1])]
			}
		}
		if allowed != nil && (line[0] == '[' || allowed.Match(line)) {
			plain = append(plain, line...)
		}
	}
	return plain
}

// leavePlainConfig gives a clone, whose config has gone to quarantine, one with just the plain lines.
// Without any it would have no remote.
func leavePlainConfig(move Move) (left bool, err error) {
	if filepath.Base(move.From) != "config" || !looksLikeGitDir(filepath.Dir(move.From)) {
		return false, nil
	}
	plain := plainLines(smallFile(move.To))
	if !bytes.Contains(plain, []byte("\n\turl = ")) || movesWorkTree(move.From, plain) {
		return false, nil
	}
	return true, safefs.In(filepath.Dir(move.From), func(gitDir *safefs.Root) error {
		return writeNew(gitDir, "config", plain, 0o644)
	})
}

func writeNew(dir *safefs.Root, name string, content []byte, mode os.FileMode) error {
	file, err := dir.Create(name, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, dir.Remove(name))
	}
	return nil
}
