// Package srtsettings reads the network and filesystem rules in a settings file
// of @anthropic-ai/sandbox-runtime. It is not an API.
package srtsettings

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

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

// Parse reads JSON, which may have comments and trailing commas.
func Parse(data []byte) (*Settings, error) {
	data, err := parse.Text(data)
	if err != nil {
		return nil, err
	}
	top, err := parse.JSON(data)
	if err != nil {
		return nil, err
	}
	s := &Settings{}
	return s, s.fields()(node{top, "", data})
}

// fields knows every key. An unknown one may be a misspelt denial, so it is an error.
func (s *Settings) fields() reader {
	f := &s.Filesystem
	top := map[string]reader{
		"network": object(s.ignoring(map[string]reader{
			"allowedDomains": texts(func(text string) error {
				return addRule(&s.Allow, anyPort(text), network.ParseSavedAllow)
			}),
			"deniedDomains":           texts(s.deny),
			"deniedResolvedAddresses": texts(s.deny),
			"deniedDomainReasons":     skip, "strictAllowlist": skip,
		}, "allowUnixSockets allowAllUnixSockets allowLocalBinding allowMachLookup httpProxyPort socksProxyPort mitmProxy tlsTerminate parentProxy")),
		"filesystem": object(s.ignoring(map[string]reader{
			"allowWrite": texts(addPath(&f.AllowWrite)), "denyWrite": texts(addPath(&f.DenyWrite)),
			"denyRead": texts(addPath(&f.DenyRead)), "allowRead": texts(addPath(&f.AllowRead)),
		}, "disabled allowGitConfig")),
		// What srt would mask is withheld.
		"credentials": object(s.ignoring(map[string]reader{
			"files":   list(member("path", addPath(&f.DenyRead))),
			"envVars": list(member("name", func(name string) error { s.DropEnv = append(s.DropEnv, name); return nil })),
		}, "allowPlaintextInject awsPairs sigv4")),
	}
	for name := range strings.FieldsSeq("$schema ignoreViolations ripgrep mandatoryDenySearchDepth allowPty seccomp bwrapPath socatPath javaAgentJarPath windows") {
		top[name] = skip
	}
	return object(s.ignoring(top, "enableWeakerNestedSandbox enableWeakerNetworkIsolation allowAppleEvents git"))
}

func (s *Settings) ignoring(fields map[string]reader, names string) map[string]reader {
	for name := range strings.FieldsSeq(names) {
		fields[name] = func(n node) error {
			if !n.isEmpty() {
				s.Ignored = append(s.Ignored, n.path)
			}
			return nil
		}
	}
	return fields
}

func (s *Settings) deny(text string) error { return addRule(&s.Deny, text, network.ParseDeny) }

var needsNoPort = regexp.MustCompile(`:\d+$|[/ ]|^\*?$`)

// anyPort spells out that in this format a host without a port has them all.
func anyPort(text string) string {
	if text = strings.TrimSpace(text); needsNoPort.MatchString(text) {
		return text
	}
	return text + ":*"
}

func addRule(rules *[]network.Rule, text string, read func(string) (network.Rule, error)) error {
	rule, err := read(text)
	*rules = append(*rules, rule)
	return err
}

func addPath(paths *config.Paths) func(string) error {
	return func(text string) error {
		*paths = append(*paths, text)
		return config.Paths{text}.Validate()
	}
}
