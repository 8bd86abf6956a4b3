// Package scaffold writes a project's first settings file, from what its repository holds. It runs nothing of the
// repository's, replaces no file, and turns on no setting that needs trust.
package scaffold

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/image/registries"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// Written is the file that Write has made. Its JSON is a contract.
type Written struct {
	Path    string `json:"file"`
	Content string `json:"content"`
}

// HostRegistries asks the user's package tools for their registries, which can be slow.
type HostRegistries func() ([]registries.Registry, error)

// Write makes the file in the folder of a checkout that source points at.
func Write(
	ctx context.Context, home state.Home, source worktree.Source, onHost HostRegistries, report progress.Reporter,
) (Written, error) {
	tree, err := worktree.MirrorOf(home, source).Peek(ctx, "HEAD")
	if fault.CodeOf(err) == fault.NotFound {
		tree, err = &git.Tree{}, nil
	}
	if err != nil {
		return Written{}, err
	}
	d := &draft{
		checkout: safefs.Dir(source.Location), tree: tree, folder: path.Clean(source.Subfolder),
		onHost: onHost, report: report,
	}
	file := filepath.Join(source.Location, d.folder, config.ProjectFile)
	if safefs.Exists(file) {
		return Written{}, alreadyThere(file)
	}
	if err := d.compose(ctx); err != nil {
		return Written{}, err
	}
	return Written{file, d.text.String()}, create(file, d.text.String())
}

func alreadyThere(file string) error {
	return fault.New(fault.Exists, "%s already exists", file).
		Hint("edit it, or change one key with `foundry config set --project`")
}

func create(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return alreadyThere(name)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

// draft is the file while it is put together. tree is HEAD's, and folder is from the top.
type draft struct {
	checkout safefs.Dir
	tree     *git.Tree
	folder   string
	onHost   HostRegistries
	report   progress.Reporter

	text strings.Builder
	err  error
}

// comment adds a line of prose. It may hold the repository's text, which must not end the line.
func (d *draft) comment(line string) {
	d.text.WriteString("# " + strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) {
			return '?'
		}
		return c
	}, line) + "\n")
}

// paragraph begins with an empty line.
func (d *draft) paragraph(line string) {
	d.text.WriteString("\n")
	d.comment(line)
}

// settings are the keys that a draft may have.
type settings struct {
	Install     string             `yaml:"install,omitempty"`
	Setup       []string           `yaml:"setup,omitempty,flow"`
	Services    map[string]service `yaml:"services,omitempty"`
	Credentials []credential       `yaml:"credentials,omitempty"`
	Network     struct {
		Allow []string `yaml:"allow,flow"`
	} `yaml:"network,omitempty"`
	Git struct {
		ProtectedPaths []string `yaml:"protected_paths,flow"`
	} `yaml:"git,omitempty"`
}

type service struct {
	Extends struct{ File, Service string } `yaml:"extends,flow"`
}

type credential struct {
	Env      string
	Hosts    []string `yaml:"hosts,flow"`
	Optional bool
}

func (d *draft) marshal(s settings) string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	d.err = errors.Join(d.err, encoder.Encode(s), encoder.Close())
	return out.String()
}

func (d *draft) set(s settings) { d.text.WriteString(d.marshal(s)) }

// suggest adds settings that are turned off.
func (d *draft) suggest(s settings) {
	for line := range strings.Lines(d.marshal(s)) {
		d.text.WriteString("#" + line)
	}
}
