package versions

import (
	"bytes"
	"errors"
	"fmt"

	"foundry/internal/parse"
)

// source is a file that can ask for tools.
type source struct {
	name string
	// read returns the versions that the text states. With an error, it returns those that it did understand.
	read func(text []byte) ([]Request, error)
	// implies are the tools that the project needs in some version.
	implies []string
	// wrapper is a script that fetches the build tool by itself. Beside it, only the first of implies is needed.
	wrapper string
	// lock says that the file may be large, and that read needs only its start.
	lock bool
}

// sources are in the order in which they count within one folder.
var sources = []source{
	{name: "mise.toml", read: readMise},
	{name: ".mise.toml", read: readMise},
	{name: "mise/config.toml", read: readMise},
	{name: ".mise/config.toml", read: readMise},
	{name: ".config/mise.toml", read: readMise},
	{name: ".config/mise/config.toml", read: readMise},
	{name: ".tool-versions", read: readToolVersions},
	{name: ".go-version", read: firstLine("go"), implies: []string{"go"}},
	{name: "go.work", read: readGo, implies: []string{"go"}},
	{name: "go.mod", read: readGo, implies: []string{"go"}},
	{name: ".nvmrc", read: firstLine("node"), implies: []string{"node"}},
	{name: ".node-version", read: firstLine("node"), implies: []string{"node"}},
	{name: "package.json", read: readPackageJSON, implies: []string{"node"}},
	{name: "pnpm-lock.yaml", read: readPnpmLock, implies: []string{"node", "pnpm"}, lock: true},
	{name: "yarn.lock", implies: []string{"node", "yarn"}},
	{name: "package-lock.json", implies: []string{"node"}},
	{name: "npm-shrinkwrap.json", implies: []string{"node"}},
	{name: "bun.lock", implies: []string{"bun"}},
	{name: "bun.lockb", implies: []string{"bun"}},
	{name: ".python-version", read: firstLine("python"), implies: []string{"python"}},
	{name: "uv.lock", read: readUVLock, implies: []string{"python", "uv"}, lock: true},
	{name: "requirements.txt", implies: []string{"python"}},
	// rustup prefers the older name.
	{name: "rust-toolchain", read: readRust, implies: []string{"rust"}},
	{name: "rust-toolchain.toml", read: readRust, implies: []string{"rust"}},
	{name: "Cargo.toml", implies: []string{"rust"}},
	{name: ".ruby-version", read: firstLine("ruby"), implies: []string{"ruby"}},
	{name: "Gemfile", implies: []string{"ruby"}},
	{name: ".java-version", read: firstLine("java"), implies: []string{"java"}},
	{name: "pom.xml", implies: []string{"java", "maven"}, wrapper: "mvnw"},
	{name: "build.gradle", implies: []string{"java", "gradle"}, wrapper: "gradlew"},
	{name: "build.gradle.kts", implies: []string{"java", "gradle"}, wrapper: "gradlew"},
	{name: "settings.gradle", implies: []string{"java", "gradle"}, wrapper: "gradlew"},
	{name: "settings.gradle.kts", implies: []string{"java", "gradle"}, wrapper: "gradlew"},
}

// requests returns what the file states, and then what it implies, even if it can't be read.
func (s source) requests(contents map[string][]byte) (requests []Request, err error) {
	if s.read != nil {
		requests, err = s.stated(contents)
	}
	for _, tool := range s.implies {
		requests = append(requests, Request{Tool: tool})
	}
	return requests, err
}

func (s source) stated(contents map[string][]byte) ([]Request, error) {
	data, found := contents[s.name]
	if !found {
		return nil, errors.New("it is a symlink that leads to no file of the commit")
	}
	if start := 4096; s.lock && len(data) > start {
		data = parse.Decode(data[:start])
		data = data[:bytes.LastIndexAny(data, "\r\n")+1]
	}
	text, err := parse.Text(data)
	if err != nil {
		return nil, err
	}
	return s.read(bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")))
}

// list gathers the requests of a file that names several tools.
type list struct {
	requests []Request
	first    error
	failures int
}

func (l *list) add(tool, version string) {
	request, err := Parse(tool, version)
	if err == nil {
		l.requests = append(l.requests, request)
	} else if l.failures++; l.first == nil {
		l.first = err
	}
}

// result has one error, however many entries are bad.
func (l *list) result() ([]Request, error) {
	if l.failures > 1 {
		return l.requests, fmt.Errorf("%w; %d entries are left out in all", l.first, l.failures)
	}
	return l.requests, l.first
}

func one(tool, version string) ([]Request, error) {
	var found list
	found.add(tool, version)
	return found.result()
}
