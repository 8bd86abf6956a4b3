package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"foundry/internal/guest"
	"foundry/internal/safefs"
)

const (
	// maxDownload bounds one tool, since a repository needs no trust to ask for it.
	maxDownload = 1 << 30
	// ownPrograms lies beside bin, so that a program which looks for its prefix one folder up still finds it.
	ownPrograms = "own-bin"
)

func (s *Store) fetchConda(ctx context.Context, want Want) (Tool, error) {
	c, err := s.channel(ctx)
	if err != nil {
		return Tool{}, err
	}
	s.Report.Step("Looking for %s on conda-forge", describe(nameOf(want.Package), want.Version))
	program, err := s.micromamba(ctx, c)
	if err != nil {
		return Tool{}, err
	}
	tool, files, err := s.solve(ctx, c, program, want)
	if err != nil || len(files) == 0 {
		return tool, err
	}
	explicit, size := "@EXPLICIT\n", int64(0)
	for _, file := range files {
		explicit, size = explicit+file.URL+"#"+file.SHA256+"\n", size+file.Size
	}
	if size > maxDownload {
		const tooLarge = "%s is a download of %s, and the limit is %s"
		return Tool{}, fmt.Errorf(tooLarge, tool, units.BytesSize(float64(size)), units.BytesSize(maxDownload))
	}
	s.Report.Step("Fetching %s (%s), once", tool, units.HumanSizeWithPrecision(float64(size), 3))
	return tool, s.stage(want, func(st staging) error {
		const listed = GuestScratch + "/explicit.txt"
		if err := safefs.Dir(st.dir).WriteFile(listed[len(GuestDir)+1:], []byte(explicit), 0o644); err != nil {
			return err
		}
		job := Job{Mounts: []Mount{program, st.mount()}, Allow: c.allow}
		err := s.Installer.Run(ctx, job, func(ctx context.Context, in Session) error {
			install := guest.Command{Env: micromambaEnv(), Args: []string{
				guestMicromamba, "create", "--yes", "--no-rc", "--no-env", "--skip-run-link-scripts",
				"--root-prefix", GuestScratch, "--prefix", tool.Prefix(), "--file", listed, "--ssl-verify", in.CABundle,
			}}
			if err := s.run(ctx, in, install); err != nil {
				return err
			}
			return st.check(ctx, in, want, tool, install)
		})
		if err != nil {
			return err
		}
		err = safefs.In(st.dir, func(root *safefs.Root) error {
			return root.In(tool.entry(), func(prefix *safefs.Root) error {
				return expose(prefix, tool.Package, c.platform)
			})
		})
		if err != nil {
			return err
		}
		return st.commit(ctx, tool)
	})
}

// expose links a package's own programs into a folder for the PATH. Its bin also has those of all that it depends on,
// such as openssl and tput, which would hide the image's.
func expose(prefix *safefs.Root, name string, on platform) error {
	r := recipes[name]
	programs, err := programsOf(prefix, append([]string{name}, r.with...))
	if err != nil {
		return err
	} else if len(programs) == 0 {
		return fmt.Errorf("conda-forge's package %s has no program", name)
	}
	if r.drop != "" {
		if err := prefix.RemoveAll(r.drop); err != nil {
			return err
		}
	}
	for file, text := range r.files {
		if err := prefix.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	links := map[string]string{}
	for _, program := range programs {
		links[path.Join(ownPrograms, program)] = "../bin/" + program
	}
	if r.compiles {
		// Where the image has no compiler, these lead nowhere, and so count as missing until one is installed.
		for program := range strings.FieldsSeq("cc gcc c++ g++ cpp ar gcc-ar as ld nm gcc-nm ranlib gcc-ranlib strip") {
			links[path.Join(ownPrograms, on.compiler+program)] = "/usr/bin/" + program
		}
	}
	// Java 8 has its home at the top.
	if _, err := prefix.Lstat(r.home); r.home != "" && err != nil {
		links[r.home] = strings.Repeat("../", strings.Count(r.home, "/")) + "."
	}
	for link, target := range links {
		if err := prefix.Symlink(link, target); err != nil {
			return err
		}
	}
	return nil
}

// programsOf returns the names in bin of the files that belong to packages.
func programsOf(prefix *safefs.Root, packages []string) (programs []string, err error) {
	records, err := prefix.ReadDir("conda-meta")
	if err != nil {
		return nil, err
	}
	for _, entry := range records {
		// A record's name is NAME-VERSION-BUILD.json, and only NAME may hold dashes.
		parts := strings.Split(entry.Name(), "-")
		if len(parts) < 3 || !slices.Contains(packages, strings.Join(parts[:len(parts)-2], "-")) {
			continue
		}
		text, err := prefix.ReadFile(path.Join("conda-meta", entry.Name()), maxAnswer)
		if err != nil {
			return nil, err
		}
		var record struct{ Files []string }
		if err := json.Unmarshal(text, &record); err != nil {
			return nil, fmt.Errorf("read %s: %w", entry.Name(), err)
		}
		for _, file := range record.Files {
			if dir, program := path.Split(file); dir == "bin/" && !strings.HasPrefix(program, ".") {
				programs = append(programs, program)
			}
		}
	}
	return programs, nil
}
