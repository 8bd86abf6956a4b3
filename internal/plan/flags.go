package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/hostpath"
	"foundry/network"
	"foundry/state"
)

// A keptFlag is a flag that describes a sandbox for all its life. The others act once, as --copy and --port do.
type keptFlag struct {
	name string
	// overlay puts what from has for the flag over what to has.
	overlay func(to, from *Request)
}

func single[T comparable](name string, field func(*Request) *T) keptFlag {
	return keptFlag{name, func(to, from *Request) { *field(to) = cmp.Or(*field(from), *field(to)) }}
}

// repeatable is for a flag whose values add up. One replaces an earlier one that has the same key.
func repeatable(name string, field func(*Request) *[]string, key func(string) string) keptFlag {
	return keptFlag{name, func(to, from *Request) {
		for _, value := range *field(from) {
			replaced := func(earlier string) bool { return key(earlier) == key(value) }
			*field(to) = append(slices.DeleteFunc(*field(to), replaced), value)
		}
	}}
}

func keptFlags() []keptFlag {
	whole := func(value string) string { return value }
	name := func(value string) string { return strings.SplitN(value, "=", 2)[0] }
	target := func(spec string) string {
		spec = strings.TrimSuffix(spec, ":ro")
		return spec[strings.LastIndex(spec, ":")+1:]
	}
	return []keptFlag{
		single("image", func(r *Request) *string { return &r.Image }),
		single("network", func(r *Request) *network.Mode { return &r.Network }),
		single("gateway", func(r *Request) *GatewayPlace { return &r.Gateway }),
		repeatable("allow", func(r *Request) *[]string { return &r.Allow }, whole),
		repeatable("mount", func(r *Request) *[]string { return &r.Mounts }, target),
		repeatable("env", func(r *Request) *[]string { return &r.Env }, name),
		single("wd", func(r *Request) *string { return &r.Workdir }),
		single("no-install", func(r *Request) *bool { return &r.NoInstall }),
		single("memory", func(r *Request) **config.Size { return &r.Memory }),
		single("cpus", func(r *Request) **float64 { return &r.CPUs }),
		repeatable("label", func(r *Request) *[]string { return &r.Labels }, name),
		single("allow-dangerous-mount", func(r *Request) *bool { return &r.AllowDangerousMount }),
		single("allow-pr", func(r *Request) *bool { return &r.AllowPR }),
		single("max-tokens", func(r *Request) **int64 { return &r.MaxTokens }),
		single("with-ssh", func(r *Request) *bool { return &r.WithSSH }),
		single("no-isolate-credentials", func(r *Request) *bool { return &r.NoIsolateCredentials }),
		single("no-devcontainer", func(r *Request) *bool { return &r.NoDevcontainer }),
		repeatable("compose-extra", func(r *Request) *[]string { return &r.ComposeExtra }, whole),
		repeatable("compose-profile", func(r *Request) *[]string { return &r.ComposeProfiles }, whole),
		single("pip-requirements", func(r *Request) *string { return &r.PipRequirements }),
	}
}

// KeptFlags names the flags that a sandbox keeps when it is rebuilt.
func KeptFlags() (names []string) {
	for _, flag := range keptFlags() {
		names = append(names, flag.name)
	}
	return names
}

// given names those of KeptFlags for which r has a value.
func (r Request) given() (names []string) {
	for _, flag := range keptFlags() {
		var alone Request
		if flag.overlay(&alone, &r); !reflect.ValueOf(alone).IsZero() {
			names = append(names, flag.name)
		}
	}
	return names
}

// overlaid returns the kept flags of r, less those named in forget, and with those of typed over them.
func (r Request) overlaid(typed Request, forget []string) (both Request) {
	for _, flag := range keptFlags() {
		if !slices.Contains(forget, flag.name) {
			flag.overlay(&both, &r)
		}
		flag.overlay(&both, &typed)
	}
	return both
}

// resolved returns a request that means the same in any folder and any environment.
func (r Request) resolved(getenv func(string) string) (_ Request, err error) {
	r.Mounts, r.ComposeExtra = slices.Clone(r.Mounts), slices.Clone(r.ComposeExtra)
	for i, spec := range r.Mounts {
		var from hostpath.Base
		if from.Dir, err = os.Getwd(); err != nil {
			return r, err
		}
		if from.Home, err = state.UserHome(getenv); err != nil {
			return r, err
		}
		mount, err := hostpath.ParseMount(spec, from)
		if err != nil {
			return r, err
		}
		r.Mounts[i] = mountSpec(mount)
	}
	for i, file := range r.ComposeExtra {
		if r.ComposeExtra[i], err = filepath.Abs(file); err != nil {
			return r, err
		}
	}
	variables, err := ParseVariables(r.Env)
	r.Env = assignments(variables)
	return r, err
}

func mountSpec(mount hostpath.Mount) string {
	if mount.ReadOnly {
		return mount.Source + ":" + mount.Target + ":ro"
	}
	return mount.Source + ":" + mount.Target
}

func assignments(values map[string]string) (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, name+"="+values[name])
	}
	return entries
}

// storeFlags puts in the record what a rebuild keeps. From is then the branch that it reads the project's files from.
func (p *Plan) storeFlags() error {
	flags, err := p.Request.overlaid(Request{}, nil).resolved(p.Box.Host.Getenv)
	if err != nil {
		return err
	}
	if flags.From = p.Request.follows; p.Previous == nil {
		flags.From = cmp.Or(flags.From, p.base.startingBranch())
	}
	if subfolder := p.Box.Source.Subfolder; p.Box.Settings.Workdir == subfolder && p.Config.Workdir == "" {
		flags.Workdir = subfolder
	}
	p.Box.Flags, err = json.Marshal(flags)
	return err
}
