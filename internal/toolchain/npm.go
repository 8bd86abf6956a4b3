package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"foundry/internal/capture"
	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/internal/toolchain/versions"
	"foundry/network"
)

// npmRunner is npm in an installer's container.
type npmRunner struct {
	*Store
	// node is empty if the installer's image has one that will do.
	node  []Tool
	env   []string
	allow []network.Rule
}

func (s *Store) fetchNPM(ctx context.Context, want Want) (tool Tool, err error) {
	npm, err := s.findNPM(ctx, want)
	if err != nil {
		return Tool{}, err
	}
	err = s.stage(want, func(st staging) error {
		job := Job{Allow: npm.allow, Mounts: []Mount{st.mount()}}
		for _, node := range npm.node {
			// The engine would make the mount point, as root.
			if err := safefs.Dir(filepath.Join(st.dir, node.entry())).Make(0o755); err != nil {
				return err
			}
			job.Mounts = append(job.Mounts, Mount{Source: s.Dir(node), Target: node.Prefix(), ReadOnly: true})
		}
		there := false
		err := s.Installer.Run(ctx, job, func(ctx context.Context, in Session) (err error) {
			if tool, err = npm.choose(ctx, in, want); err != nil {
				return err
			}
			if there, err = s.use(ctx, tool); there || err != nil {
				return err
			}
			s.Report.Step("Fetching %s from npm, once", tool)
			args := []string{"npm", "install", "--global", "--prefix", tool.Prefix(), tool.Package + "@" + tool.Version}
			if err := s.run(ctx, in, npm.command(args...)); err != nil {
				return err
			}
			return st.check(ctx, in, want, tool, npm.command())
		})
		if err != nil || there {
			return err
		}
		return st.commit(ctx, tool)
	})
	return tool, err
}

// findNPM gets Node if the installer's image has none, and finds the registry that the host or that npm uses.
func (s *Store) findNPM(ctx context.Context, want Want) (npmRunner, error) {
	npm := npmRunner{Store: s}
	offer, err := s.Installer.Inspect(ctx, "node", "npm")
	if err != nil {
		return npm, err
	}
	recent := versions.Constraint{Min: "20"}
	if !offer.fits("node", recent) || offer.Versions["npm"] == "" {
		node, err := s.Get(ctx, Want{Source: FromConda, Package: "nodejs", Version: recent})
		if err != nil {
			return npm, fmt.Errorf("get Node, for npm: %w", err)
		}
		npm.node = []Tool{node}
	}
	all, err := s.Installer.Registries(ctx, npm.node)
	if err != nil {
		return npm, err
	}
	registry, found := firstOf(all, "npm")
	if !found {
		return npm, errors.New("npm's registry is on this machine's loopback, or its URL holds a login")
	}
	npm.env = []string{
		"HOME=" + GuestScratch, "TMPDIR=" + GuestScratch,
		"npm_config_registry=" + registry.URL, "npm_config_cache=" + GuestScratch + "/npm",
		// Some packages are a stub until their script has run, which npm 12 skips unless it is told.
		"npm_config_allow_scripts=" + want.Package, "npm_config_ignore_scripts=false",
		"npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false",
		"npm_config_loglevel=error",
	}
	npm.allow, err = rulesFor(registry.Rule)
	return npm, err
}

func (npm npmRunner) command(args ...string) guest.Command {
	cmd := guest.Command{Args: args, Env: npm.env}
	for _, node := range npm.node {
		cmd.SearchFirst = node.Bin()
	}
	return cmd
}

func (npm npmRunner) choose(ctx context.Context, in Runner, want Want) (Tool, error) {
	output := &capture.Head{Limit: maxAnswer}
	view := npm.command("npm", "view", "--json", want.Package, "name", "versions", "dist-tags")
	view.Stdout = output
	err := npm.run(ctx, in, view)
	known, absent, unread := readView(output.Bytes())
	if !absent && cmp.Or(err, unread) != nil {
		return Tool{}, cmp.Or(err, unread)
	}
	if err := npm.saveList(want, known); err != nil {
		return Tool{}, err
	}
	candidates := known.candidates(want)
	if len(candidates) == 0 {
		return Tool{}, known.missing(want)
	}
	return want.at(candidates[0]), nil
}

// readView reads the answer of `npm view`. absent says that the registry has no such package.
func readView(text []byte) (known list, absent bool, err error) {
	type view struct {
		Versions oneOrMany[string]
		Tags     struct{ Latest string } `json:"dist-tags"`
		Error    struct{ Code string }
	}
	var views oneOrMany[view]
	if err := json.Unmarshal(text, &views); err != nil || len(views) == 0 {
		return list{}, false, fmt.Errorf("npm's answer is not a list of versions: %.80q", text)
	}
	return list{Versions: views[0].Versions, Latest: views[0].Tags.Latest}, views[0].Error.Code == "E404", nil
}

// oneOrMany is a list, which some versions of npm print as a bare value if it has one item.
type oneOrMany[T any] []T

func (list *oneOrMany[T]) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]T)(list))
	}
	*list = make([]T, 1)
	return json.Unmarshal(text, &(*list)[0])
}
