// Package srtsettings reads the network and filesystem rules in a settings file
// of @anthropic-ai/sandbox-runtime. It applies none of them.
package srtsettings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/parse"
	"foundry/network"
)

// Settings are a file's rules.
type Settings struct {
	// File is the absolute path.
	File        string
	Allow, Deny []network.Rule
	Filesystem  config.Filesystem
	// DropEnv names variables that the command must not get.
	DropEnv []string
	// Ignored lists the keys that ask for something which foundry doesn't do.
	Ignored []string
}

// Read reads the file at path, which may be a pipe.
func Read(path string) (*Settings, error) {
	file, err := os.Open(filepath.Clean(path))
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(file, parse.MaxBytes+1))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, fault.New(fault.Config, "read the settings: %w", err)
	}
	settings, err := Parse(data)
	if err != nil {
		const example = `{"network": {"allowedDomains": ["example.com"]}, "filesystem": {"allowWrite": ["."]}}`
		return nil, fault.New(fault.Config, "%s: %w", path, err).
			Hint("%s", cmp.Or(fault.HintOf(err), "the file looks like "+example))
	}
	settings.File, err = filepath.Abs(path)
	return settings, err
}

// file is what foundry takes from the JSON.
type file struct {
	Network struct {
		Allowed         []string `json:"allowedDomains"`
		Denied          []string `json:"deniedDomains"`
		DeniedAddresses []string `json:"deniedResolvedAddresses"`
	} `json:"network"`
	Filesystem struct {
		AllowWrite []string `json:"allowWrite"`
		DenyWrite  []string `json:"denyWrite"`
		DenyRead   []string `json:"denyRead"`
		AllowRead  []string `json:"allowRead"`
	} `json:"filesystem"`
	Credentials struct {
		Files   []struct{ Path string } `json:"files"`
		EnvVars []struct{ Name string } `json:"envVars"`
	} `json:"credentials"`
}

type reader struct {
	Settings
	text []byte
	top  hujson.Value
}

// Parse reads JSON, which may have comments and trailing commas.
func Parse(data []byte) (_ *Settings, err error) {
	r := &reader{}
	if r.text, err = parse.Text(data); err != nil {
		return nil, err
	}
	if r.top, err = parse.JSON(r.text); err != nil {
		return nil, err
	}
	var f *file
	err = json.Unmarshal(r.top.Pack(), &f)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, r.errorAt(int(wrong.Offset), wrong.Field, errors.New(shapes[wrong.Type.Kind()]+" must stand here"))
	} else if f == nil {
		return nil, cmp.Or(err, errors.New("it holds no object in { }"))
	}
	n, given, to := f.Network, f.Filesystem, &r.Filesystem
	var files []string
	for _, entry := range f.Credentials.Files {
		files = append(files, entry.Path)
	}
	for i, entry := range f.Credentials.EnvVars {
		if r.DropEnv = append(r.DropEnv, entry.Name); entry.Name == "" {
			return nil, r.errorIn("credentials.envVars", i, errors.New("an entry lacks its name"))
		}
	}
	return &r.Settings, cmp.Or(err, r.checkKeys(r.top, ""),
		addAll(r, &r.Allow, "network.allowedDomains", n.Allowed, parseAllow),
		addAll(r, &r.Deny, "network.deniedDomains", n.Denied, network.ParseDeny),
		addAll(r, &r.Deny, "network.deniedResolvedAddresses", n.DeniedAddresses, network.ParseDeny),
		addAll(r, &to.AllowWrite, "filesystem.allowWrite", given.AllowWrite, checkPath),
		addAll(r, &to.DenyWrite, "filesystem.denyWrite", given.DenyWrite, checkPath),
		addAll(r, &to.DenyRead, "filesystem.denyRead", given.DenyRead, checkPath),
		addAll(r, &to.AllowRead, "filesystem.allowRead", given.AllowRead, checkPath),
		// What srt would mask is withheld.
		addAll(r, &to.DenyRead, "credentials.files", files, checkPath))
}

var shapes = map[reflect.Kind]string{
	reflect.String: "text in quotes", reflect.Slice: "a list in [ ]", reflect.Struct: "an object in { }",
}

func addAll[List ~[]T, T any](r *reader, to *List, key string, texts []string, read func(string) (T, error)) error {
	for i, text := range texts {
		item, err := read(text)
		if err != nil {
			return r.errorIn(key, i, err)
		}
		*to = append(*to, item)
	}
	return nil
}

// errorIn places err at an item of the list at key.
func (r *reader) errorIn(key string, item int, err error) error {
	found := r.top.Find(fmt.Sprintf("/%s/%d", strings.ReplaceAll(key, ".", "/"), item))
	return r.errorAt(cmp.Or(found, &r.top).StartOffset, key, err)
}

func (r *reader) errorAt(offset int, key string, err error) error {
	if key != "" {
		err = fmt.Errorf("%s: %w", key, err)
	}
	return &parse.LineError{Line: 1 + bytes.Count(r.text[:min(offset, len(r.text))], []byte("\n")), Err: err}
}

var needsNoPort = regexp.MustCompile(`:\d+$|[/ ]|^\*?$`)

// parseAllow spells out that in this format a host without a port has them all.
func parseAllow(text string) (network.Rule, error) {
	if text = strings.TrimSpace(text); !needsNoPort.MatchString(text) {
		text += ":*"
	}
	return network.ParseSavedAllow(text)
}

func checkPath(text string) (string, error) { return text, config.Paths{text}.Validate() }

// sections lists the keys at the top of the file and in each section. An unsupported
// key asks for something that foundry doesn't do, and an irrelevant one needs no warning.
var sections = map[string]struct{ used, unsupported, irrelevant string }{
	"": {
		used:        "network filesystem credentials",
		unsupported: "enableWeakerNestedSandbox enableWeakerNetworkIsolation allowAppleEvents git",
		irrelevant: "$schema ignoreViolations ripgrep mandatoryDenySearchDepth allowPty seccomp " +
			"bwrapPath socatPath javaAgentJarPath windows",
	},
	"network": {
		used: "allowedDomains deniedDomains deniedResolvedAddresses",
		unsupported: "allowUnixSockets allowAllUnixSockets allowLocalBinding allowMachLookup " +
			"httpProxyPort socksProxyPort mitmProxy tlsTerminate parentProxy",
		irrelevant: "deniedDomainReasons strictAllowlist",
	},
	"filesystem":  {used: "allowWrite denyWrite denyRead allowRead", unsupported: "disabled allowGitConfig"},
	"credentials": {used: "files envVars", unsupported: "allowPlaintextInject awsPairs sigv4"},
}

// checkKeys refuses what encoding/json would pass over, since it may be a lost
// denial: a key that is unknown, is in another case, or stands twice.
func (r *reader) checkKeys(value hujson.Value, path string) (err error) {
	switch value := value.Value.(type) {
	case *hujson.Array:
		for _, entry := range value.Elements {
			err = cmp.Or(err, r.checkKeys(entry, path))
		}
	case *hujson.Object:
		section, isSection := sections[path]
		valid := strings.Fields(section.used + " " + section.unsupported + " " + section.irrelevant)
		seen := map[string]bool{}
		for _, member := range value.Members {
			name := member.Name.Value.(hujson.Literal).String()
			key, offset := strings.TrimPrefix(path+"."+name, "."), member.Value.StartOffset
			switch {
			case isSection && !slices.Contains(valid, name):
				slices.Sort(valid)
				return r.errorAt(offset, key, fmt.Errorf("unknown key; valid here: %s", strings.Join(valid, ", ")))
			case seen[strings.ToLower(name)]:
				return r.errorAt(offset, key, errors.New("the key stands twice"))
			case slices.Contains(strings.Fields(section.used), name):
				err = cmp.Or(err, r.checkKeys(member.Value, key))
			case slices.Contains(strings.Fields(section.unsupported), name) && isSet(member.Value):
				r.Ignored = append(r.Ignored, key)
			}
			seen[strings.ToLower(name)] = true
		}
	}
	return err
}

func isSet(value hujson.Value) bool {
	list, isList := value.Value.(*hujson.Array)
	return value.Value.Kind() != 'n' && value.Value.Kind() != 'f' && (!isList || len(list.Elements) > 0)
}
