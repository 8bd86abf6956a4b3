package toolchain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/safefs"
	"foundry/internal/toolchain/versions"
	"foundry/state"
)

const (
	listVersion = 1
	// listLife is for how long a version that a registry lacked is not asked for again.
	listLife = 24 * time.Hour
)

// list is what a registry had of one package when it was last asked.
type list struct {
	Version  int       `json:"version"`
	Asked    time.Time `json:"asked"`
	Versions []string  `json:"versions"`
	// Latest is the release that the registry recommends. An npm package may have higher ones.
	Latest string `json:"latest"`
}

func (s *Store) listFile(want Want) string {
	return s.Home.Cache(listFolder, s.Arch, packageDir(want.Source, want.Package)+".json")
}

// listOf treats a file that can't be read as one that is out of date, since it can be made again.
func (s *Store) listOf(want Want) list {
	known, err := state.ReadJSON[list](s.listFile(want), listVersion)
	if err != nil {
		return list{}
	}
	return known
}

func (s *Store) saveList(want Want, known list) error {
	known.Version, known.Asked = listVersion, time.Now()
	if err := safefs.Dir(filepath.Dir(s.listFile(want))).Make(0o700); err != nil {
		return err
	}
	return state.WriteJSON(s.listFile(want), known)
}

// ruleOut returns a *MissingError if the list is recent, and has no version that will do.
func (l list) ruleOut(want Want) error {
	if time.Since(l.Asked).Abs() > listLife || len(l.candidates(want)) > 0 {
		return nil
	}
	return l.missing(want)
}

var prerelease = lazily(`-|(rc|alpha|beta|dev|pre)|[ab]\d`)

// candidates returns the versions that will do, the best first. A prerelease must be asked for by its whole name.
func (l list) candidates(want Want) []string {
	asked := want.Version
	found := slices.DeleteFunc(slices.Clone(l.Versions), func(version string) bool {
		if version == asked.Prefix {
			return !plainVersion().MatchString(version)
		}
		// Go called its first releases 1.20, where version files say 1.20.0.
		same := asked.Prefix != "" && versions.Compare(version, asked.Prefix) == 0 && asked.Min == ""
		return want.exact || !plainVersion().MatchString(version) || !same && !asked.Allows(version) ||
			version != l.Latest && prerelease().MatchString(version)
	})
	usual := kinds[nameOf(want.Package)].usual
	rank := func(version string) int {
		switch {
		case usual != "" && !asked.Latest && strings.HasPrefix(version, usual+"."):
			return 0
		case l.Latest == "" || versions.Compare(version, l.Latest) <= 0:
			return 1
		}
		return 2
	}
	slices.SortFunc(found, func(a, b string) int {
		if order := rank(a) - rank(b); order != 0 {
			return order
		}
		return versions.Compare(b, a)
	})
	return slices.Compact(found)
}

// MissingError says that a registry has no version of a package that will do.
type MissingError struct {
	Want Want
	// Available are the releases that it has, the oldest first.
	Available []string
}

func (l list) missing(want Want) error {
	available := list{Versions: l.Versions}.candidates(Want{})
	slices.Reverse(available)
	return &MissingError{Want: want, Available: available}
}

func (e *MissingError) Error() string {
	name, registry := nameOf(e.Want.Package), e.Want.Source.registry()
	if len(e.Available) == 0 {
		return fmt.Sprintf("%s has no package %s", registry, e.Want.Package)
	}
	const eachSide = 3
	at, _ := slices.BinarySearchFunc(e.Available, lowest(e.Want.Version), versions.Compare)
	near := e.Available[max(at-eachSide, 0):min(at+eachSide, len(e.Available))]
	return fmt.Sprintf("%s has no %s %s; the nearest are %s", registry, name, e.Want.Version, strings.Join(near, ", "))
}

// lowest is the version from which a constraint begins, or else that at which it ends.
func lowest(c versions.Constraint) string {
	if c.Prefix == "" && c.Min == "" {
		return c.Below
	}
	return slices.MaxFunc([]string{c.Prefix, c.Min}, versions.Compare)
}

func (s Source) registry() string {
	if s == FromConda {
		return "conda-forge"
	}
	return string(s)
}
