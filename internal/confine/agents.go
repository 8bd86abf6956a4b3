package confine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/credentials"
	"foundry/internal/agents"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/parse"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	homeVersion = 1
	// settingsLife is how soon a change to the user's settings reaches an agent that the command line doesn't name.
	// Reading them for every command would slow `npm test` for those who have many.
	settingsLife = time.Hour
	// maxFolders is how many of a repository's folders its agents go on trusting.
	maxFolders = 100
)

// homeRecord describes the agents' home of one repository.
type homeRecord struct {
	Version    int    `json:"version"`
	Repository string `json:"repository"`
	// Seed keeps the placeholders the same from run to run, since agents store them.
	Seed string `json:"seed"`
	// Folders are those that commands have started in.
	Folders []string `json:"folders"`
	// Inputs is a hash of what the home was last updated for, and Told one of the notes that the user has seen.
	Inputs  string    `json:"inputs"`
	Told    string    `json:"told"`
	Updated time.Time `json:"updated"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// readRecord takes a file that is missing or damaged for an empty one, since the next update makes up for it.
func readRecord[T any](path string) (record T, err error) {
	record, err = state.ReadJSON[T](path, homeVersion)
	if errors.Is(err, fs.ErrNotExist) || fault.CodeOf(err) == state.CodeDamaged {
		return *new(T), nil
	}
	return record, err
}

// namedAgents lists the agents that a command line may start, through npx or a shell too.
func namedAgents(args []string) []string {
	line := strings.ToLower(strings.Join(args, " "))
	absent := func(name string) bool { return !strings.Contains(line, name) }
	return slices.DeleteFunc(slices.Clone(guest.Agents), absent)
}

// prepareAgents brings the home up to date for a command, and returns the grants with the home's placeholders.
func (c *Executor) prepareAgents(
	ctx context.Context, l lasting, args []string, setup agents.Setup,
) (grants []credentials.Grant, err error) {
	path, named := l.Record("home.json"), len(namedAgents(args)) > 0
	err = l.Exclusively(ctx, func() error {
		record, err := readRecord[homeRecord](path)
		if err != nil {
			return err
		}
		if record.Seed == "" {
			record = homeRecord{Version: homeVersion, Repository: l.main, Seed: rand.Text()}
		}
		grants = credentials.Derive(setup.Grants, record.Seed)
		record.addFolders(l.main, l.top, c.Dir)
		inputs := fmt.Append(nil, c.Config.Agents.BringSettings, record.Folders, c.rules.DenyRead)
		for _, grant := range grants {
			inputs = append(inputs, grant.Placeholder...)
		}
		if !named && record.Inputs == digest(inputs) && time.Since(record.Updated) < settingsLife {
			return nil
		}
		setup.Grants, setup.Folders = grants, record.Folders
		notes, err := c.updateAgents(l, setup)
		if err != nil {
			return err
		}
		// Under an alias, the same notes would come at every start.
		if told := digest(fmt.Append(nil, notes)); named && told != record.Told {
			record.Told = told
			for _, note := range notes {
				c.report.Note("%s", note)
			}
		}
		record.Inputs, record.Updated = digest(inputs), time.Now()
		return state.WriteJSON(path, record)
	})
	if err == nil {
		c.noteMissingCredential(l, args, grants)
	}
	return grants, err
}

func (r *homeRecord) addFolders(folders ...string) {
	for _, folder := range folders {
		if !slices.Contains(r.Folders, folder) {
			r.Folders = append(r.Folders, folder)
		}
	}
	r.Folders = r.Folders[max(0, len(r.Folders)-maxFolders):]
}

// updateAgents completes the setup, and writes what it gives. It returns the notes for the user.
func (c *Executor) updateAgents(l lasting, setup agents.Setup) (notes []string, err error) {
	setup.Getenv, setup.RunHome, setup.Checkout, setup.CheckPath = os.Getenv, l.Home, l.main, readCheck(c.rules)
	if c.Config.Agents.BringSettings {
		setup.HostHome = l.userHome
	}
	// The agent reads this file, and foundry only comments on it.
	if servers, err := safefs.Dir(l.top).ReadFile(".mcp.json", parse.MaxBytes); err == nil {
		setup.ProjectServers = servers
	}
	for _, p := range slices.Concat(c.rules.AllowWrite, c.rules.AllowRead) {
		// The rule for a folder above doesn't open an agent's own.
		if p.Glob == "" && !holdsAgentFolder(p.Path, l.userHome) {
			setup.Shared = append(setup.Shared, agents.Place{Host: p.Path, Guest: p.Path})
		}
	}
	rendered, err := agents.Render(setup)
	if err != nil {
		return nil, err
	}
	return rendered.Notes(setup), updateHome(l.Store, rendered, c.report)
}

func (c *Executor) noteMissingCredential(l lasting, args []string, grants []credentials.Grant) {
	call, converses := guest.ParseInvocation(args)
	isForModel := func(g credentials.Grant) bool { return g.Provider != credentials.GitHub }
	if converses && !slices.ContainsFunc(grants, isForModel) && len(c.options.Variables) == 0 &&
		!slices.Contains(agents.OwnLogins(safefs.Dir(l.Home)), call.Agent) {
		c.report.Note("%s has no credential, and its login on the host is hidden: run `foundry login %[1]s`, "+
			"or export its API key", call.Agent)
	}
}

// useAgentHome leads the agents to their files. HOME stays the user's, so that git and the toolchains work.
// An agent whose own folder the command may write stays with that one, and with its conversations.
func (v variables) useAgentHome(l lasting, args []string, links *linker) {
	isOpen := func(folder string) bool { return safefs.Exists(folder) && links.canWrite(folder) }
	for name, value := range agents.RunVariables(l.Home, l.userHome, os.Getenv, isOpen) {
		if v[name] = value; value == "" {
			delete(v, name)
		}
	}
	if !slices.Contains(namedAgents(args), "opencode") {
		return
	}
	// OpenCode's commands inherit these, and must find the other programs' folders.
	for _, base := range agents.OpenCodeBases {
		users := base.OnHost(l.userHome, os.Getenv)
		if isOpen(filepath.Join(users, "opencode")) {
			continue
		}
		v[base.Variable] = filepath.Join(l.Home, base.InHome)
		links.each(l.Home, base.InHome, users, "opencode")
	}
}
