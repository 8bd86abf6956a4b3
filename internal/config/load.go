package config

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"

	"foundry/internal/fault"
	"foundry/internal/parse"
	"foundry/state"
)

// Repo holds a repository's layers. The zero Repo has none.
type Repo struct {
	// Project is the content of ProjectFile, for a sandbox that of its base commit.
	Project []byte
	// ReadBase reads a file of the base commit by its path from the top. Its error
	// is fs.ErrNotExist for anything but a file. Only Request calls it, and it may be nil.
	ReadBase func(name string) ([]byte, error)
	// Checkout is the top of the user's own checkout, where LocalFile lies and relative
	// host paths start. It is "" for a remote source, and never a sandbox's worktree.
	Checkout string
	// Packages lie in each other, the outermost first. Their files add to those at the top.
	Packages []PackageFiles
}

// Layers are all layers but the flags, read and checked.
type Layers struct {
	repo      Repo
	settings  []setting
	overruled []Value
}

// Load reads the built-in values, the user's file, repo's files and the FOUNDRY_ variables.
func Load(getenv func(string) string, repo Repo) (*Layers, error) {
	home, err := state.UserHome(getenv)
	if err != nil {
		return nil, err
	}
	userFile, err := state.ConfigFile(getenv)
	if err != nil {
		return nil, err
	}
	userData, err := ReadFile(userFile)
	if err != nil {
		return nil, err
	}
	var localData []byte
	if repo.Checkout != "" {
		if localData, err = ReadFile(filepath.Join(repo.Checkout, LocalFile)); err != nil {
			return nil, err
		}
	}
	layers := &Layers{repo: repo}
	keys := rootKey().leaves()
	for _, k := range keys {
		if err := layers.addDefault(k); err != nil {
			return nil, err
		}
	}
	for _, file := range []struct {
		source
		data []byte
	}{
		{source{layer: User, name: userFile, dir: filepath.Dir(userFile), home: home}, userData},
		{source{layer: Project, name: ProjectFile, dir: repo.Checkout, home: home}, repo.Project},
		{source{layer: Local, name: LocalFile, dir: repo.Checkout, home: home}, localData},
	} {
		if err := layers.add(file.file(file.data)); err != nil {
			return nil, err
		}
	}
	for _, files := range repo.Packages {
		project := source{layer: Project, dir: repo.Checkout, folder: files.Folder, home: home}
		local := project
		project.name, local.name = filepath.Join(files.Folder, ProjectFile), filepath.Join(files.Folder, LocalFile)
		local.layer = Local
		if err := cmp.Or(layers.add(project.file(files.Project)), layers.add(local.file(files.Local))); err != nil {
			return nil, err
		}
	}
	for _, k := range keys {
		if name := k.variable(); name != "" && getenv(name) != "" {
			variable := source{layer: Environment, name: name, dir: ".", home: home}
			if err := layers.add(variable.text(getenv(name), k)); err != nil {
				return nil, err
			}
		}
	}
	layers.withhold()
	loosens := func(s setting) bool { return s.withheld && s.key.scope() == scopeTighten }
	layers.settings = slices.DeleteFunc(layers.settings, loosens)
	layers.overrule()
	return layers, nil
}

// ReadFile reads a config file, and returns nil if there is none. It won't
// hang on a pipe or read without end, whatever a symlink points at.
func ReadFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.New(fault.Config, "read the config: %w", err)
	}
	var data []byte
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		data, err = io.ReadAll(io.LimitReader(file, parse.MaxBytes+1))
	} else if err == nil && info.Mode()&fs.ModeCharDevice == 0 {
		err = errors.New("it is not a file")
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, fault.New(fault.Config, "read %s: %w", path, err)
	}
	return data, nil
}

func (l *Layers) add(settings []setting, err error) error {
	l.settings = append(l.settings, settings...)
	return err
}

func (l *Layers) addDefault(k key) error {
	if text := k.tag.Get("default"); text != "" {
		return l.add((&source{layer: BuiltIn}).text(text, k))
	}
	if k.isScalar() {
		zero := reflect.Zero(k.typ)
		shown := Value{Key: k.path, Value: show(zero), Layer: BuiltIn}
		l.settings = append(l.settings, setting{shown: shown, key: k, decoded: zero})
	}
	return nil
}

// withhold marks what the repository's layers would add to the access that holds without trust.
func (l *Layers) withhold() {
	var untrusted Config
	for i := range l.settings {
		s := &l.settings[i]
		previous := reflect.ValueOf(&untrusted).Elem().FieldByIndex(s.key.index)
		s.withheld = s.shown.Layer.inRepository() && s.key.widens(s.decoded, previous)
		if !s.withheld && s.key.isScalar() || s.key.scope() == scopeAdd && s.shown.Layer == User {
			s.applyTo(&untrusted)
		}
	}
}
