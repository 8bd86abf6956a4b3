package scaffold

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/image/registries"
	"foundry/internal/install"
	"foundry/internal/parse"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
	"foundry/internal/toolchain/versions"
	"foundry/network"
)

// mostListed keeps the file short.
const mostListed = 5

func (d *draft) compose(ctx context.Context) error {
	if d.folder == "." {
		d.comment("What this project's sandboxes get. foundry reads this file as it is committed.")
	} else {
		d.comment("What a sandbox that starts in this folder gets, in addition to the repository's settings.")
	}
	d.comment("To turn a suggestion on, remove its #. `foundry config schema` describes every key.")
	tools, err := versions.Read(ctx, d.tree, d.folder, d.report)
	if err != nil {
		return err
	}
	if len(tools) > 0 {
		d.paragraph("These tools come from the project's own files, and need no setting:")
	}
	for _, tool := range tools {
		d.comment("  " + strings.TrimSuffix(tool.Tool+" "+tool.Version.String(), " any") + " (" + tool.File + ")")
	}
	devcontainers, err := devcontainer.Find(fileset.Commit{Tree: d.tree})
	if err != nil {
		return err
	}
	if len(devcontainers) > 0 {
		d.paragraph("The image, the services and the set-up come from " + devcontainers[0] + ".")
	} else {
		d.addInstall()
		d.addServices(ctx)
	}
	d.addHosts()
	d.addCredentials()
	d.addProtectedPaths()
	return errors.Join(d.err, context.Cause(ctx))
}

func (d *draft) addInstall() {
	steps := install.Detect(d.checkout, d.folder)
	if len(steps) > 0 {
		d.paragraph("Dependencies are installed once, and cached. For this project, auto means:")
		for _, step := range steps {
			for _, command := range step.Commands {
				d.comment("  " + command.String() + strings.TrimSuffix(" (in "+command.Dir+")", " (in .)"))
			}
		}
		d.set(settings{Install: string(config.InstallAuto)})
	}
	d.paragraph("Commands that run in each new sandbox, such as a migration.")
	d.suggest(settings{Setup: []string{"make setup"}})
}

// addServices takes the databases and the like from a compose file. The project's own programs run in the sandbox.
func (d *draft) addServices(ctx context.Context) {
	backing := regexp.MustCompile(`(^|/)(postgres|postgresql|postgis|pgvector|mysql|mariadb|mongo|redis|valkey|` +
		`memcached|rabbitmq|nats|elasticsearch|opensearch|clickhouse-server|minio|mailpit)([:@]|$)`)
	load := func(name string, text []byte) (services.Loaded, error) {
		source := services.Source{Label: name, Set: fileset.Commit{Tree: d.tree}, Text: text, Repository: true}
		source.Files = []string{path.Join(d.folder, name)}
		return services.Load(ctx, &source, nil)
	}
	names := []string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"}
	at := slices.IndexFunc(names, func(name string) bool { return len(d.tree.Names(path.Join(d.folder, name))) == 1 })
	if at < 0 {
		return
	}
	file := names[at]
	all, err := load(file, nil)
	if err != nil {
		d.report.Note("no service is taken from %s: %v", file, err)
		return
	}
	chosen := settings{Services: map[string]service{}}
	for _, s := range all.Services {
		if s.Build == nil && len(s.Profiles) == 0 && backing.MatchString(s.Image) {
			var entry service
			entry.Extends.File, entry.Extends.Service = file, s.Name
			chosen.Services[s.Name] = entry
		}
	}
	if len(chosen.Services) == 0 {
		return
	}
	d.paragraph("Each sandbox gets its own copy of these services, and reaches them by name.")
	taken, err := load(config.ProjectFile, []byte(d.marshal(chosen)))
	if err == nil {
		_, _, err = services.Choose(taken.Services, services.Choice{})
	}
	needsMore := func(s services.Service) bool { return len(s.Refused) > 0 }
	if err != nil || len(taken.Unset) > 0 || slices.ContainsFunc(taken.Services, needsMore) {
		d.comment("They need more than a sandbox gives them: `foundry new . --dry-run` says what.")
		d.suggest(chosen)
	} else {
		d.set(chosen)
	}
}

// read returns a file of the folder, or "".
func (d *draft) read(name string) string {
	data, err := d.checkout.ReadFile(path.Join(d.folder, name), parse.MaxBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.report.Note("%s is left out: %v", name, err)
	}
	return string(parse.Decode(data))
}

// npmHost returns the host of the registry that npm uses outside the project, or "".
func (d *draft) npmHost() string {
	found, askErr := d.onHost()
	address, err := url.Parse(registries.Combine(found, nil).NPM)
	if err := errors.Join(askErr, err); err != nil {
		d.report.Note("npm's usual registry is not known, so it may be among the suggested hosts: %v", err)
		return ""
	}
	return address.Host
}

// addHosts suggests the registries that only the project names.
func (d *draft) addHosts() {
	var s settings
	registry := regexp.MustCompile(`(?im)^[^#;\n]*(?:registry(?:server)?|index-url)[ =:"']+(https://[^\s"']+)`)
	text := d.read(".npmrc") + "\n" + d.read(".yarnrc.yml") + "\n" + d.read("requirements.txt")
	public := []string{network.YarnHost, registries.PyPI}
	for _, match := range registry.FindAllStringSubmatch(text, mostListed) {
		address, err := url.Parse(match[1])
		if err != nil || slices.Contains(slices.Concat(public, s.Network.Allow), address.Host) {
			continue
		}
		if _, err := network.ParseSavedAllow(address.Host); err == nil {
			s.Network.Allow = append(s.Network.Allow, address.Host)
		}
	}
	if len(s.Network.Allow) > 0 {
		usual := d.npmHost()
		s.Network.Allow = slices.DeleteFunc(s.Network.Allow, func(host string) bool { return host == usual })
	}
	if len(s.Network.Allow) > 0 {
		d.paragraph("The project's own registries. Each person grants them with `foundry trust`.")
	} else {
		d.paragraph("Hosts beyond the package registries. Each person grants them with `foundry trust`.")
		s.Network.Allow = []string{"api.example.com"}
	}
	d.suggest(s)
}

// addCredentials takes names, and no value, from the files that say which variables a project needs.
func (d *draft) addCredentials() {
	var s settings
	text := d.read(".env.example") + "\n" + d.read(".env.sample") + "\n" + d.read(".env.template")
	for _, match := range regexp.MustCompile(`(?m)^(?:export +)?([A-Z]\w*) *=`).FindAllStringSubmatch(text, -1) {
		name := match[1]
		// A password or a signing key is used in the sandbox itself, and is sent to no host.
		isSent := strings.HasSuffix(name, "API_KEY") || strings.HasSuffix(name, "_TOKEN")
		listed := slices.ContainsFunc(s.Credentials, func(c credential) bool { return c.Env == name })
		if isSent && !listed && !credentials.IsBuiltIn(name) && len(s.Credentials) < mostListed {
			s.Credentials = append(s.Credentials, credential{name, []string{"api.example.com"}, true})
		}
	}
	if len(s.Credentials) > 0 {
		d.paragraph("Keys stay on each person's machine, and go only to the hosts that you fill in here.")
		d.suggest(s)
	}
}

func (d *draft) addProtectedPaths() {
	var s settings
	for _, name := range []string{"deploy", "infra", "terraform", "k8s", "helm", "packaging"} {
		if d.tree.HasFolder(path.Join(d.folder, name)) {
			s.Git.ProtectedPaths = append(s.Git.ProtectedPaths, name)
		}
	}
	if len(s.Git.ProtectedPaths) > 0 {
		d.paragraph("Paths that a sandbox's pushes may not change. Those of CI are protected already.")
		d.suggest(s)
	}
}
