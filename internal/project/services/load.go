package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"foundry/internal/fault"
	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// maxFiles counts each YAML document, and a file again for each include that leads to it.
const maxFiles = 256

// Source is compose files that are merged into one project.
type Source struct {
	// Label names it in messages.
	Label string
	Set   fileset.Set
	// Included, if not nil, has the user's ignored files that stand in for those that Set lacks.
	Included fileset.Set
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
	l, known := &loading{source: source, unset: map[string]bool{}}, variables{}
	for name, value := range given {
		known[name] = variable{value: value}
	}
	loaded, err := parse.Run(ctx, func(ctx context.Context) (Loaded, error) {
		err := l.load(ctx, inclusion{files: source.Files, dir: path.Dir(source.Files[0])}, source.Text, known, nil)
		l.Unset = slices.Sorted(maps.Keys(l.unset))
		if err != nil && len(l.Unset) > 0 {
			const hint = "set them with --env, or name your .env under `include` in the config"
			err = fault.New(fault.Config, "%w (these variables have no value: %s)", err, strings.Join(l.Unset, ", ")).
				Hint("%s", cmp.Or(fault.HintOf(err), hint))
		}
		return l.Loaded, err
	})
	if err = errors.Join(err, l.scratch.remove()); err != nil {
		return Loaded{}, fault.New(fault.Config, "%s: %w", source.Label, err)
	}
	return loaded, nil
}

type loading struct {
	Loaded
	source  *Source
	unset   map[string]bool
	opened  int
	scratch scratch
	// budget is for all that the source expands to. substituted is for compose-go's own pass over the variables.
	budget, substituted parse.Budget
}

// project is the source itself, or what it includes, while it is loaded.
type project struct {
	*loading
	// dir is absolute.
	dir       string
	variables variables
	// private maps each value that holds a private variable to that variable's name.
	private map[string]string
	defined map[serviceID]definition
	copied  map[[2]serviceID]bool
}

// load adds a project's services. within are the files whose includes led to it.
func (l *loading) load(ctx context.Context, what inclusion, text []byte, given variables, within []string) (err error) {
	p := &project{
		loading: l, dir: path.Join(fileset.Top(l.source.Set), what.dir),
		private: map[string]string{}, defined: map[serviceID]definition{}, copied: map[[2]serviceID]bool{},
	}
	if p.variables, err = l.variablesOf(ctx, what, given); err != nil {
		return err
	}
	details := types.ConfigDetails{WorkingDir: p.dir, Environment: p.variables.values()}
	for _, name := range what.files {
		if slices.Contains(within, name) {
			return fmt.Errorf("%s includes itself", name)
		}
		content, includes, err := p.prepare(ctx, name, text)
		if err != nil {
			return err
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: name, Content: content})
		for _, included := range includes {
			if err := l.load(ctx, included, nil, p.variables, append(slices.Clip(within), name)); err != nil {
				return err
			}
		}
	}
	model, keys, err := p.parse(ctx, details)
	if err != nil {
		return cmp.Or(context.Cause(ctx), l.substituted.Err(), err)
	}
	for _, name := range slices.Sorted(maps.Keys(model.Services)) {
		c := converter{ctx: ctx, project: p, model: model, from: model.Services[name]}
		service := c.convert(keys[name])
		if err := cmp.Or(context.Cause(ctx), l.budget.Err()); err != nil {
			return cmp.Or(service.Problem, err)
		}
		l.Services = append(l.Services, service)
	}
	isSeparator := func(c rune) bool { return c == ',' || c == ' ' }
	profiles := strings.FieldsFunc(p.variables["COMPOSE_PROFILES"].value, isSeparator)
	l.Profiles = append(l.Profiles, profiles...)
	return l.budget.Spend(parse.Size{Values: len(profiles)})
}

// in names the file that err is about, unless the source's label does.
func (l *loading) in(name string, err error) error {
	if err == nil || slices.Equal(l.source.Files, []string{name}) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (l *loading) readText(ctx context.Context, set fileset.Set, name string) ([]byte, error) {
	data, err := fileset.ReadFile(ctx, set, name)
	if err != nil {
		return nil, err
	}
	text, err := parse.Text(data)
	return text, l.in(name, err)
}

// parse returns compose-go's model, and the keys that each of its services has.
func (p *project) parse(
	ctx context.Context, details types.ConfigDetails,
) (model *types.Project, keys map[string][]string, err error) {
	defer func() {
		// compose-go asserts the types of some values before it has checked them.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a value has the wrong type: %v", cause)
		}
	}()
	options := []func(*loader.Options){func(o *loader.Options) {
		o.SetProjectName("foundry", true)
		o.SkipInclude, o.SkipResolveEnvironment, o.SkipResolveLabels, o.SkipConsistencyCheck = true, true, true, true
		o.Profiles, o.ResourceLoaders = []string{"*"}, []loader.ResourceLoader{baseFiles{p, map[string]string{}}}
		o.Interpolate.Substitute = func(text string, _ template.Mapping) (string, error) {
			return p.substitute(ctx, text)
		}
	}}
	plain, err := loader.LoadModelWithContext(ctx, details, options...)
	if err != nil {
		return nil, nil, err
	}
	keys = map[string][]string{}
	defined, _ := plain["services"].(map[string]any)
	for name, service := range defined {
		settings, _ := service.(map[string]any)
		keys[name] = slices.Sorted(maps.Keys(settings))
	}
	model, err = loader.ModelToProject(plain, loader.ToOptions(&details, options), details)
	return model, keys, err
}
