package services

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// variables are what a project's ${NAME} stand for.
type variables map[string]variable

type variable struct {
	value string
	// private says that the value may come from one of Source.Included.
	private bool
}

func (v variables) lookup(name string) (string, bool) {
	found, set := v[name]
	return found.value, set
}

func (v variables) values() map[string]string {
	values := map[string]string{}
	for name, found := range v {
		values[name] = found.value
	}
	return values
}

// variablesOf returns those of a project's env files, and the given ones, which win.
func (l *loading) variablesOf(ctx context.Context, what inclusion, given variables) (variables, error) {
	all := variables{}
	files := what.envFiles
	if files == nil {
		files = []string{path.Join(what.dir, ".env")}
	}
	for _, name := range files {
		found, err := l.readEnv(ctx, name, "", given)
		if err != nil && (what.envFiles != nil || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		maps.Copy(all, found)
	}
	maps.Copy(all, given)
	return all, nil
}

// readEnv reads an env file, whose values may refer to those that are known.
func (l *loading) readEnv(ctx context.Context, name, format string, known variables) (variables, error) {
	set := l.source.Set
	private, err := fileset.Has(l.source.Included, name)
	if err != nil {
		return nil, err
	} else if private {
		set = l.source.Included
	}
	text, err := l.readText(ctx, set, name)
	if err != nil {
		return nil, err
	}
	lookup := func(name string) (string, bool) {
		private = private || known[name].private
		return known.lookup(name)
	}
	var env map[string]string
	if format == "raw" {
		env, err = parse.RawEnv(text, lookup, &l.budget)
	} else {
		env, err = parse.Env(ctx, text, lookup, &l.budget)
	}
	found := variables{}
	for name, value := range env {
		found[name] = variable{value, private}
	}
	return found, l.in(name, err)
}

// substitute replaces the variables in one value, and notes those that are unset or private.
func (p *project) substitute(ctx context.Context, text string) (string, error) {
	var private string
	result, err := parse.Interpolate(ctx, text, func(name string) (string, bool) {
		found, set := p.variables[name]
		if !set && !p.unset[name] && !hasDefault(text, name) {
			p.unset[name] = true
		}
		if found.private {
			private = cmp.Or(private, name)
		}
		return found.value, set
	}, &p.substituted)
	if private != "" {
		p.private[result] = private
	}
	return result, err
}

func hasDefault(text, name string) bool {
	return slices.ContainsFunc([]string{":-", "-", ":+", "+"}, func(operator string) bool {
		return strings.Contains(text, "${"+name+operator)
	})
}
