package plan

import (
	"context"
	"fmt"
	"os"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/git"
	"foundry/internal/project"
	"foundry/internal/record"
	"foundry/network"
)

// Request is what the user asks of a new sandbox. What is empty comes from the config.
type Request struct {
	Repo   string `json:"repo"`
	Branch string `json:"branch,omitempty"`
	From   string `json:"from,omitempty"`
	Name   string `json:"name,omitempty"`

	Image   string       `json:"image,omitempty"`
	Network network.Mode `json:"network,omitempty"`
	Gateway GatewayPlace `json:"gateway,omitempty"`
	Allow   []string     `json:"allow,omitempty"`
	Ports   []string     `json:"ports,omitempty"`
	Mounts  []string     `json:"mounts,omitempty"`
	Copies  []string     `json:"copies,omitempty"`
	Env     []string     `json:"env,omitempty"` // NAME=VALUE, or NAME for the host's value
	// EnvFiles are read into Env before anything else looks at that.
	EnvFiles []string     `json:"-"`
	Labels   []string     `json:"labels,omitempty"` // KEY=VALUE, or KEY
	Workdir  string       `json:"workdir,omitempty"`
	Memory   *config.Size `json:"memory,omitempty"`
	CPUs     *float64     `json:"cpus,omitempty"`

	AllowDangerousMount bool `json:"allow_dangerous_mount,omitempty"`
	Dirty               bool `json:"dirty,omitempty"`
	Sparse              bool `json:"sparse,omitempty"`
	NoSubmodules        bool `json:"no_submodules,omitempty"`
	NoInstall           bool `json:"no_install,omitempty"`

	AllowPR bool `json:"allow_pr,omitempty"`
	// MaxTokens is nil for the config's budget, and zero for none.
	MaxTokens *int64 `json:"max_tokens,omitempty"`
	WithSSH   bool   `json:"with_ssh,omitempty"`
	// NoIsolateCredentials gives commands the real values in place of placeholders.
	NoIsolateCredentials bool `json:"no_isolate_credentials,omitempty"`

	project.Options
	// Command is what the session will run. It has to pass the rules before anything is made.
	Command []string `json:"-"`
	// Trust grants what the repository's files ask for.
	Trust bool `json:"-"`
	// KeepFailed keeps the sandbox if its set-up fails.
	KeepFailed bool `json:"-"`
	// Restricted is for a Branch and a From that are not the user's choice, and so may widen nothing. The branch must
	// be new, since a sandbox may push to its own. From must be in the mirror, which has no stash. The project's
	// settings are those of the source's HEAD, as another commit may lack their limits.
	Restricted bool `json:"-"`

	// follows is the branch that From was the tip of, if From has been turned into a commit.
	follows string
}

func (r Request) check() error {
	const leastMemory = 6 << 20 // Docker's own floor
	if r.Name != "" {
		if err := record.CheckName(r.Name); err != nil {
			return err
		}
	}
	if r.Branch != "" {
		if err := git.CheckBranch(r.Branch); err != nil {
			return err
		}
	}
	if _, err := gatewayd.ParsePorts(r.Ports); err != nil {
		return err
	}
	switch {
	case strings.HasPrefix(r.From, "-"):
		return fault.New(fault.Usage, "%q is not a branch, tag or commit", r.From).
			Hint("a revision doesn't begin with a dash")
	case r.Memory != nil && *r.Memory != 0 && *r.Memory < leastMemory:
		return fault.New(fault.Usage, "a memory limit of %s is too small", *r.Memory).
			Hint("give it with a unit, as in --memory 4g")
	case r.CPUs != nil && *r.CPUs != 0 && !(*r.CPUs >= 0.01 && *r.CPUs <= 1024):
		return fault.New(fault.Usage, "%v is not a number of CPUs", *r.CPUs).
			Hint("give 0.01 or more, as in --cpus 1.5, or 0 for no limit")
	}
	return nil
}

// ParseVariables reads --env flags: NAME=VALUE, or NAME for the host's value.
func ParseVariables(entries []string) (config.Variables, error) {
	variables := config.Variables{}
	for _, entry := range entries {
		name, value, given := strings.Cut(entry, "=")
		// The entry may be a secret that was pasted without its name, so it isn't quoted.
		if (config.Variables{name: value}).Validate() != nil {
			return nil, fault.New(fault.Usage, "an --env does not begin with a valid name").
				Hint("write --env NAME=VALUE, with letters, digits and underscores in the name")
		}
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, fault.New(fault.Usage, "--env %s has no value, and the host has no such variable", name).
					Hint("write --env %s=VALUE", name)
			}
		}
		variables[name] = value
	}
	return variables, nil
}

// ParseLabels reads --label flags: KEY=VALUE, or KEY for an empty value.
func ParseLabels(entries []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		if key == "" || strings.ContainsFunc(key, func(c rune) bool { return c <= ' ' }) {
			return nil, fault.New(fault.Usage, "%q is not a label", entry).
				Hint("write --label KEY=VALUE, with no space in the key")
		}
		labels[key] = value
	}
	return labels, nil
}

// How many sandboxes one command may make on a cluster, and on an engine.
const (
	MaxCount       = 1000
	MaxEngineCount = 100
)

// FanOut turns a request into count of them that start from one commit, each
// with a numbered branch, and a numbered name if the request has a name.
func FanOut(ctx context.Context, host *record.Host, request Request, count int) (requests []Request, err error) {
	for nth := 1; nth <= count; nth++ {
		each := request
		if request.Name != "" {
			each.Name = fmt.Sprintf("%s-%d", request.Name, nth)
		}
		if err := each.check(); err != nil {
			return nil, err
		}
		if err := checkNameFree(host, each.Name); err != nil {
			return nil, err
		}
		requests = append(requests, each)
	}
	request.Name = ""
	p, err := begin(ctx, host, request)
	if err != nil {
		return nil, err
	}
	if count > MaxEngineCount && !p.Box.Docker.OnCluster() {
		return nil, fault.New(fault.Usage, "--count: %d is not a whole number from 1 to %d", count, MaxEngineCount).
			Hint("with --backend kubernetes it goes up to %d", MaxCount)
	}
	if err := p.base.hold(ctx, func() error { return p.base.fetch(ctx) }); err != nil {
		return nil, err
	}
	for i := range requests {
		each := &requests[i]
		each.follows = p.base.startingBranch()
		if each.From = p.base.commit; each.Name != "" && each.Branch == "" {
			continue // it gets a fresh branch after its name
		}
		each.Branch = fmt.Sprintf("%s-%d", p.base.branch, i+1)
		if p.base.mirror.Refs.Branch(each.Branch) != "" {
			return nil, fault.New(fault.Exists, "%s already has a branch %s", p.Box.Source.Name, each.Branch).
				Hint("each sandbox gets a new numbered branch; give another BRANCH, or none")
		}
	}
	return requests, nil
}
