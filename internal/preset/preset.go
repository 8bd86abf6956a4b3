// Package preset stores command lines of `foundry new` for later use, and lays a typed line over a stored one.
// It works on words, and doesn't parse a flag's value. It must never store a secret, or a flag that gives consent.
package preset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"foundry/internal/fault"
	"foundry/state"
)

const (
	version = 1
	folder  = "presets"
	// lastName can't be a preset's own name.
	lastName = ".last"
)

// Preset is a stored command line.
type Preset struct {
	Line
	// Omitted names what was typed and is not kept, such as "--trust".
	Omitted []string `json:"omitted"`
}

type file struct {
	Version int `json:"version"`
	Preset
}

// Store is one home's presets.
type Store struct{ Home state.Home }

// CheckName refuses what can't name a preset.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`).MatchString(name) {
		return fault.New(fault.Usage, "%q is not a valid preset name", name).
			Hint("use up to 63 letters, digits, dots, dashes and underscores, beginning with a letter or digit")
	}
	return nil
}

func (s Store) path(name string) string { return s.Home.Path(folder, name+".json") }

// Names lists the presets in order.
func (s Store) Names() ([]string, error) {
	entries, err := os.ReadDir(s.Home.Path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the presets: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names, nil
}

// Load reads a preset. The error for a missing one has the code fault.NotFound.
func (s Store) Load(name string) (Preset, error) {
	if err := CheckName(name); err != nil {
		return Preset{}, err
	}
	stored, err := state.ReadJSON[file](s.path(name), version)
	if fault.CodeOf(err) == state.CodeDamaged {
		err = fault.New(state.CodeDamaged, "%w", err).
			Hint("save it again with --save-as, or remove it with `foundry preset delete %s`", name)
	}
	return stored.Preset, nameIfMissing(name, err)
}

// Save stores a preset, and reports whether it took another's place.
func (s Store) Save(name string, p Preset) (replaced bool, err error) {
	if err := CheckName(name); err != nil {
		return false, err
	}
	return s.write(name, p)
}

// Delete removes a preset, even one that can't be read.
func (s Store) Delete(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return nameIfMissing(name, os.Remove(s.path(name)))
}

// Last reads the command line that made the latest sandbox.
func (s Store) Last() (Preset, error) {
	stored, err := state.ReadJSON[file](s.path(lastName), version)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.NotFound, "there is no earlier `foundry new` to repeat").
			Hint("make a sandbox with `foundry new REPO`")
	}
	return stored.Preset, err
}

// SaveLast stores what Last returns.
func (s Store) SaveLast(ctx context.Context, line Line, getenv func(string) string) error {
	if len(line.Args) == 0 {
		// A preset with no REPO fits any folder, but a repeat means this one.
		line.Args = []string{"."}
	}
	kept, err := From(ctx, line, getenv)
	if err == nil {
		_, err = s.write(lastName, kept)
	}
	return err
}

func (s Store) write(name string, p Preset) (replaced bool, err error) {
	_, err = state.ReadJSON[file](s.path(name), version)
	if fault.CodeOf(err) == state.CodeNewerFormat {
		return false, err
	}
	replaced = !errors.Is(err, fs.ErrNotExist)
	if err := os.MkdirAll(s.Home.Path(folder), 0o700); err != nil {
		return false, err
	}
	// An empty list is stored as [], since `preset show --json` prints these.
	for _, list := range []*[]string{&p.Args, &p.Flags, &p.Command, &p.Omitted} {
		*list = append([]string{}, *list...)
	}
	return replaced, state.WriteJSON(s.path(name), file{version, p})
}

func nameIfMissing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.NotFound, "there is no preset named %q", name).
			Hint("`foundry preset list` shows the presets, and `foundry new --save-as NAME` saves one")
	}
	return err
}
