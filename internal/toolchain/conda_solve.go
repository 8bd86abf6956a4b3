package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"foundry/internal/capture"
	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/state"
)

// condaPackage is one file of the channel.
type condaPackage struct {
	Name, Version, URL, SHA256 string
	Size                       int64
}

// condaAnswer is what micromamba prints with --json.
type condaAnswer struct {
	Result struct {
		Packages []condaPackage `json:"pkgs"`
	}
	Actions struct{ Link []condaPackage }
	// Problems say that the packages which were asked for don't go together.
	Problems []string                          `json:"solver_problems"`
	Log      []struct{ Level, Message string } `json:"log_history"`
}

// micromambaEnv has the solver choose for the oldest image that the store serves.
func micromambaEnv() []string {
	return []string{"HOME=/tmp", "CONDA_OVERRIDE_GLIBC=" + guest.OldestGlibc}
}

// solve chooses a version, and the files that make it up. Those are nil if the version is stored. Only micromamba runs
// in this container, so no package can change the index, which is kept for the next tool.
func (s *Store) solve(
	ctx context.Context, c channel, program Mount, want Want,
) (tool Tool, files []condaPackage, err error) {
	index := Mount{Source: s.work("index"), Target: "/foundry/index", Index: true}
	job := Job{Mounts: []Mount{program, index}, Allow: c.allow}
	waiting := s.Report.Waiting("another foundry that is reading conda-forge's index")
	err = state.WithLock(ctx, s.Home.Lock("tool-index", s.Arch), waiting, func() error {
		if err := safefs.Dir(index.Source).Make(0o755); err != nil {
			return err
		}
		return s.Installer.Run(ctx, job, func(ctx context.Context, in Session) (err error) {
			tool, files, err = solver{s, in, c, index.Target}.choose(ctx, want)
			return err
		})
	})
	return tool, files, err
}

type solver struct {
	*Store
	in      Session
	channel channel
	root    string
}

// choose tries a few versions, since an old one may depend on what the channel no longer has.
func (s solver) choose(ctx context.Context, want Want) (Tool, []condaPackage, error) {
	const attempts = 3
	found, err := s.ask(ctx, want.Refresh, "search", want.Package)
	if err != nil {
		return Tool{}, nil, err
	}
	var known list
	for _, file := range found.Result.Packages {
		if file.Name == want.Package && !slices.Contains(known.Versions, file.Version) {
			known.Versions = append(known.Versions, file.Version)
		}
	}
	candidates := known.candidates(want)
	var unsolvable error
	for _, version := range candidates[:min(len(candidates), attempts)] {
		tool := want.at(version)
		there, err := s.use(ctx, tool)
		var plan condaAnswer
		if err == nil && !there {
			args := []string{"create", "--dry-run", "--prefix", "/tmp/plan", want.Package + "==" + version}
			plan, err = s.ask(ctx, false, append(args, recipes[want.Package].with...)...)
		}
		if len(plan.Problems) > 0 {
			unsolvable = cmp.Or(unsolvable, err)
			known.Versions = slices.DeleteFunc(known.Versions, func(other string) bool { return other == version })
			continue
		} else if err != nil {
			return Tool{}, nil, err
		}
		return tool, needed(want.Package, plan.Actions.Link), s.save(want, known)
	}
	return Tool{}, nil, errors.Join(cmp.Or(unsolvable, known.missing(want)), s.save(want, known))
}

func (s solver) save(want Want, known list) error {
	if releases := known.candidates(Want{}); len(releases) > 0 {
		known.Latest = releases[0]
	}
	return s.saveList(want, known)
}

// needed leaves out the files that a package's recipe does without.
func needed(name string, files []condaPackage) []condaPackage {
	r := recipes[name]
	return slices.DeleteFunc(files, func(file condaPackage) bool {
		return file.Name != name && (r.alone || slices.ContainsFunc(r.omit, func(pattern string) bool {
			matched, err := path.Match(pattern, file.Name)
			return matched && err == nil
		}))
	})
}

// ask runs a command of micromamba's that only reads the channel. An index that is under an hour old will do.
func (s solver) ask(ctx context.Context, refresh bool, args ...string) (answer condaAnswer, err error) {
	life := "3600"
	if refresh {
		life = "0"
	}
	output := &capture.Head{Limit: maxAnswer}
	err = s.run(ctx, s.in, guest.Command{
		Args: slices.Concat([]string{guestMicromamba}, args, []string{
			"--json", "--no-rc", "--no-env", "--root-prefix", s.root, "--repodata-ttl", life,
			"--override-channels", "--channel", s.channel.url, "--ssl-verify", s.in.CABundle,
		}),
		Env: micromambaEnv(), Stdout: output,
	})
	if unread := json.Unmarshal(output.Bytes(), &answer); unread != nil && err == nil {
		return answer, fmt.Errorf("read micromamba's answer: %w", unread)
	}
	for _, entry := range answer.Log {
		if err != nil && (entry.Level == "error" || entry.Level == "critical") {
			return answer, fmt.Errorf("micromamba says:%s", capture.Quote(entry.Message))
		}
	}
	return answer, err
}
