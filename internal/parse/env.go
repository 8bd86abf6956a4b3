package parse

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
)

// Lookup returns a variable's value, and whether it has one.
type Lookup func(name string) (string, bool)

// Interpolate replaces the variables in text as compose does, and spends their values.
func Interpolate(ctx context.Context, text string, lookup Lookup, budget *Budget) (result string, err error) {
	defer catchStop(&err)
	return template.Substitute(text, spending(ctx, lookup, budget))
}

// Env reads an env file as compose does. Its values see the variables of lookup, and then the file's own.
func Env(ctx context.Context, text []byte, lookup Lookup, budget *Budget) (env map[string]string, err error) {
	defer catchStop(&err)
	env = map[string]string{}
	either := spending(ctx, func(name string) (string, bool) {
		if value, set := lookup(name); set {
			return value, true
		}
		value, set := env[name]
		return value, set
	}, budget)
	// The library takes a last line without a value or a line end for a value without a name.
	whole := bytes.NewReader(slices.Concat(withLineFeeds(text), []byte("\n")))
	if err := dotenv.ParseWithFormat(whole, "", env, either, dotenv.DotEnv); err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err)
	}
	return env, budget.Spend(Size{Values: len(env), Bytes: len(text)})
}

// RawEnv reads an env file as `docker run --env-file` does: quotes and $ are
// plain characters, and a name by itself has the value that lookup gives it.
func RawEnv(text []byte, lookup Lookup, budget *Budget) (map[string]string, error) {
	env := map[string]string{}
	for i, line := range strings.Split(string(withLineFeeds(text)), "\n") {
		line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), " \t")
		if line == "" || line[0] == '#' {
			continue
		}
		name, value, set := strings.Cut(line, "=")
		if name == "" || strings.ContainsAny(name, " \t") {
			// The line may be a secret, so it isn't quoted.
			return nil, fmt.Errorf("line %d is not NAME=VALUE, with no space before the =", i+1)
		}
		if !set {
			value, set = lookup(name)
		}
		if set {
			env[name] = value
		}
		if err := budget.Spend(Size{Values: 1, Bytes: len(name) + len(value)}); err != nil {
			return nil, err
		}
	}
	return env, budget.Spend(Size{Bytes: len(text)})
}

// withLineFeeds keeps a file whose lines end in CR alone from being read as one line.
func withLineFeeds(text []byte) []byte {
	if bytes.Contains(text, []byte("\n")) {
		return text
	}
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}

// stop is the panic that ends compose-go's work, since a lookup has no way to return an error.
type stop struct{ cause error }

func spending(ctx context.Context, lookup Lookup, budget *Budget) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, set := lookup(name)
		if err := cmp.Or(context.Cause(ctx), budget.Spend(Size{Bytes: len(value)})); err != nil {
			panic(stop{err})
		}
		return value, set
	}
}

func catchStop(err *error) {
	switch caught := recover().(type) {
	case nil:
	case stop:
		*err = caught.cause
	default:
		panic(caught)
	}
}
