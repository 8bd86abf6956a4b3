package devcontainer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/hostpath"
	"foundry/internal/image/imagebuild"
)

const (
	wantPairs   = `pairs, as in {"NAME": "value"}`
	wantCommand = "a command line, a list of words, or an object of those"
)

// into reads a value, and says what was wanted if it can't.
func into[T any](dest *T, want string) func(json.RawMessage) error {
	return func(raw json.RawMessage) error {
		if json.Unmarshal(raw, dest) != nil {
			return errors.New("needs " + want)
		}
		return nil
	}
}

// orIgnored is into for a key that a sandbox can do without.
func orIgnored[T any](r *reader, key string, dest *T, want string) func(json.RawMessage) error {
	return func(raw json.RawMessage) error {
		if err := into(dest, want)(raw); err != nil {
			*dest, r.Ignored = *new(T), append(r.Ignored, fmt.Sprintf("%s (it %v)", key, err))
		}
		return nil
	}
}

func isEmpty(raw json.RawMessage) bool {
	return slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(bytes.Join(bytes.Fields(raw), nil)))
}

// scalar is text, or a number or truth value as it is written.
type scalar string

func (s *scalar) UnmarshalJSON(raw []byte) error {
	if bytes.ContainsAny(raw[:1], `"[{`) {
		return json.Unmarshal(raw, (*string)(s))
	}
	*s = scalar(raw)
	return nil
}

// list is a list, or one item by itself.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(raw []byte) error {
	if raw[0] == '[' || isEmpty(raw) {
		return json.Unmarshal(raw, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.Unmarshal(raw, &(*l)[0])
}

// words is a command: a line for the shell, or a list that needs none.
type words []string

func (w *words) UnmarshalJSON(raw []byte) error {
	if raw[0] != '"' {
		return json.Unmarshal(raw, (*[]string)(w))
	}
	*w = words{"sh", "-c", ""}
	return json.Unmarshal(raw, &(*w)[2])
}

// lifecycle is commands by name. One that stands alone has the name "".
type lifecycle map[string]words

func (l *lifecycle) UnmarshalJSON(raw []byte) error {
	if raw[0] == '{' {
		return json.Unmarshal(raw, (*map[string]words)(l))
	}
	var only words
	err := json.Unmarshal(raw, &only)
	*l = lifecycle{"": only}
	return err
}

func (r *reader) stage(key string, commands lifecycle) []Stage {
	var stage Stage
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		command := Command{Label: strings.TrimSpace(key + " " + name), Dir: hostpath.Workspace}
		for _, word := range commands[name] {
			command.Args = append(command.Args, r.expand(word))
		}
		if len(command.Args) > 0 {
			stage = append(stage, command)
		}
	}
	if len(stage) == 0 {
		return nil
	}
	return []Stage{stage}
}

func (r *reader) pairs(written map[string]*scalar) map[string]string {
	pairs := map[string]string{}
	for name, value := range written {
		if value != nil {
			pairs[name] = r.expand(string(*value))
		}
	}
	return pairs
}

type buildKeys struct {
	dockerfile, context, target string
	args                        map[string]*scalar
}

func (r *reader) readBuild(raw json.RawMessage, build *buildKeys) error {
	var keys object
	if err := into(&keys, `an object, as in {"dockerfile": "Dockerfile"}`)(raw); err != nil {
		return err
	}
	return r.each(keys, "build.", fields{
		"dockerfile": into(&build.dockerfile, "text"), "context": into(&build.context, "text"),
		"target": into(&build.target, "text"), "args": into(&build.args, wantPairs),
	})
}

func (r *reader) addBuild(build buildKeys) error {
	if build.dockerfile == "" {
		if build.context != "" || build.target != "" || build.args != nil {
			return errors.New(`build needs "dockerfile"`)
		}
		return nil
	}
	dockerfile, fileErr := r.resolve("build.dockerfile", build.dockerfile)
	context, contextErr := r.resolve("build.context", cmp.Or(build.context, build.dockerfile+"/.."))
	args := r.pairs(build.args)
	r.Build = &imagebuild.Recipe{Context: context, Dockerfile: dockerfile, Target: build.target, Args: args}
	return cmp.Or(fileErr, contextErr)
}
