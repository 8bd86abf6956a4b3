package services

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"foundry/internal/fault"
	"foundry/internal/fileset"
)

const mostFiles = 32

// Source is compose files that are merged into one project.
type Source struct {
	// Label names it in messages.
	Label string
	Set   fileset.Set
	// Files are names in Set, and the first one's folder is what paths start at.
	Files []string
	// Text, if not nil, stands for the content of the only file.
	Text []byte
	// Repository says that a repository wrote it, so that its builds need trust.
	Repository bool
}

// Loaded is what a source describes.
type Loaded struct {
	Services []Service
	// Profiles are those that COMPOSE_PROFILES names.
	Profiles []string
	// Unset are the variables that were used, and have no value.
	Unset []string
}

// Load reads a source. Its variables are those given, and those of the .env
// beside it. compose-go is handed every file's content, and opens none of the host's.
func Load(ctx context.Context, source *Source, given map[string]string) (Loaded, error) {
	// compose-go would print its own warnings.
	logrus.SetOutput(io.Discard)
	l := &loading{source: source}
	if err := l.load(ctx, inclusion{files: source.Files, dir: path.Dir(source.Files[0])}, source.Text, given); err != nil {
		return Loaded{}, fault.New(fault.Config, "%s: %w", source.Label, err)
	}
	return l.Loaded, nil
}

type loading struct {
	Loaded
	source *Source
	opened int
}

func (l *loading) load(ctx context.Context, what inclusion, text []byte, given map[string]string) error {
	variables, err := l.variables(ctx, what, given)
	if err != nil {
		return err
	}
	details := types.ConfigDetails{WorkingDir: path.Join(fileset.Top(l.source.Set), what.dir), Environment: maps.Clone(variables)}
	var includes []inclusion
	for _, name := range what.files {
		content, more, err := l.prepare(ctx, name, text)
		if err != nil {
			return err
		}
		details.ConfigFiles, includes = append(details.ConfigFiles, types.ConfigFile{Filename: name, Content: content}), append(includes, more...)
	}
	for _, included := range includes {
		if err := l.load(ctx, included, nil, variables); err != nil {
			return err
		}
	}
	project, keys, err := l.parse(ctx, details)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		c := converter{ctx: ctx, loading: l, project: project, variables: variables, from: project.Services[name]}
		l.Services = append(l.Services, c.convert(keys[name]))
	}
	l.Profiles = append(l.Profiles, strings.FieldsFunc(variables["COMPOSE_PROFILES"], func(c rune) bool { return c == ',' || c == ' ' })...)
	return nil
}

func (l *loading) variables(ctx context.Context, what inclusion, given map[string]string) (map[string]string, error) {
	variables := map[string]string{}
	files := what.envFiles
	if files == nil {
		files = []string{path.Join(what.dir, ".env")}
	}
	for _, name := range files {
		if err := l.readEnv(ctx, name, "", given, variables); err != nil && (what.envFiles != nil || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
	}
	maps.Copy(variables, given)
	return variables, nil
}

// readEnv adds an env file's variables to env.
func (l *loading) readEnv(ctx context.Context, name, format string, known, env map[string]string) error {
	text, err := fileset.ReadText(ctx, l.source.Set, name)
	if err != nil {
		return err
	}
	if format == "raw" {
		for line := range strings.Lines(string(text)) {
			if key, value, ok := strings.Cut(strings.TrimRight(line, "\r\n"), "="); ok && !strings.HasPrefix(key, "#") {
				env[key] = value
			}
		}
		return nil
	}
	found, err := dotenv.ParseWithLookup(bytes.NewReader(text), types.Mapping(known).Resolve)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	maps.Copy(env, found)
	return nil
}

// parse returns the project, and the keys that each of its services has.
func (l *loading) parse(ctx context.Context, details types.ConfigDetails) (project *types.Project, keys map[string][]string, err error) {
	bases := &baseFiles{loading: l, dir: details.WorkingDir}
	defer func() {
		// compose-go asserts the types of some values before it has checked them.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a value has the wrong type: %v", cause)
		}
		err = errors.Join(err, os.RemoveAll(bases.scratch))
	}()
	options := []func(*loader.Options){func(o *loader.Options) {
		o.SetProjectName("foundry", true)
		o.SkipInclude, o.SkipResolveEnvironment, o.SkipResolveLabels, o.SkipConsistencyCheck = true, true, true, true
		o.Profiles, o.ResourceLoaders, o.Interpolate.Substitute = []string{"*"}, []loader.ResourceLoader{bases}, l.substitute
	}}
	model, err := loader.LoadModelWithContext(ctx, details, options...)
	if err != nil {
		return nil, nil, err
	}
	keys = map[string][]string{}
	described, _ := model["services"].(map[string]any)
	for name, service := range described {
		settings, _ := service.(map[string]any)
		keys[name] = slices.Sorted(maps.Keys(settings))
	}
	project, err = loader.ModelToProject(model, loader.ToOptions(&details, options), details)
	return project, keys, err
}

func (l *loading) substitute(text string, lookup template.Mapping) (string, error) {
	return template.Substitute(text, func(name string) (string, bool) {
		value, set := lookup(name)
		if !set && !slices.Contains(l.Unset, name) && !regexp.MustCompile(regexp.QuoteMeta("${"+name)+`:?[-+]`).MatchString(text) {
			l.Unset = append(l.Unset, name)
		}
		return value, set
	})
}
