package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/network"
)

const (
	// maxSandboxes bounds what one client can have at a time.
	maxSandboxes = 16
	// label lets the user find what a client made.
	label = "mcp"
)

type createInput struct {
	Repo string `json:"repo,omitempty" jsonschema:"a repository from the tool's description; the first by default"`
	Name string `json:"name,omitempty" jsonschema:"a short name, such as fix-login; made up by default"`
	Base string `json:"base,omitempty" jsonschema:"the branch, tag or commit to start from; HEAD by default"`

	Branch  string   `json:"branch,omitempty" jsonschema:"the name of its new branch; made from the name by default"`
	Command []string `json:"command,omitempty" jsonschema:"a program such as claude, and its arguments, to start"`
}

func (in createInput) describe() (string, []string) {
	words := []string{in.Repo, in.Name, in.Branch, in.Base}
	return "", slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

type listInput struct{}

func (listInput) describe() (string, []string) { return "", nil }

// summary leaves out the host's paths, which are of no use to a client.
type summary struct {
	Name        string        `json:"name"`
	Status      record.Status `json:"status"`
	Branch      string        `json:"branch"`
	Base        string        `json:"base"`
	Workdir     string        `json:"workdir"`
	NetworkMode network.Mode  `json:"network_mode"`
	Agent       record.Agent  `json:"agent"`
}

type listOutput struct {
	Sandboxes []summary `json:"sandboxes"`
}

type destroyOutput struct {
	Name    string `json:"name"`
	TrashID string `json:"trash_id" jsonschema:"what the user can give to foundry restore"`
}

func (s *server) summarize(ctx context.Context, box *record.Sandbox) (_ summary, err error) {
	info := status.Describe(ctx, box)
	info.Agent, err = s.redactedAgent(box, info.Agent)
	return summary{info.Name, info.Status, info.Branch, info.Base, box.Workdir(), info.NetworkMode, info.Agent}, err
}

func (s *server) create(ctx context.Context, _ *record.Sandbox, in createInput) (summary, error) {
	repo := cmp.Or(in.Repo, s.Repos[0])
	if here, err := filepath.Abs("."); repo == "." && err == nil && slices.Contains(s.Repos, here) {
		repo = here
	}
	if !slices.Contains(s.Repos, repo) {
		return summary{}, fault.New(fault.Refused, "the user has not given this server the repository %q", repo).
			Hint("it has: %s", strings.Join(s.Repos, ", "))
	}
	if len(in.Command) > 0 {
		if err := s.admit(ctx, "exec", nil, in.Command); err != nil {
			return summary{}, err
		}
	}
	present, err := s.ownedBoxes(ctx)
	if err != nil {
		return summary{}, err
	}
	s.lock.Lock()
	s.making++
	full := len(present)+s.making > maxSandboxes
	s.lock.Unlock()
	var box *record.Sandbox
	if full {
		err = fault.New(fault.Refused, "a client may have %d sandboxes at a time", maxSandboxes).
			Hint("destroy one first")
	} else {
		request := plan.Request{Repo: repo, Name: in.Name, Branch: in.Branch, From: in.Base, Restricted: true}
		request.Labels = append([]string{label}, s.Labels...)
		if box, err = sandbox.Create(ctx, hostOf(ctx), request); err == nil && len(in.Command) > 0 {
			if err = s.begin(ctx, box, in.Command); err != nil {
				err = errors.Join(err, sandbox.Destroy(context.WithoutCancel(ctx), box, sandbox.DestroyOptions{}).Err)
			}
		}
	}
	s.lock.Lock()
	if s.making--; err == nil {
		s.owned[box.Name] = box.ID
	}
	s.lock.Unlock()
	if err != nil {
		return summary{}, err
	}
	return s.summarize(ctx, box)
}

// begin starts a new sandbox's command. run.NewSandbox would judge it under the config's approval, not the server's.
func (s *server) begin(ctx context.Context, box *record.Sandbox, command []string) error {
	settings, err := plan.CommandConfig(ctx, box)
	if err != nil {
		return err
	}
	settings.Approval.Policy = cmp.Or(string(s.Approval), settings.Approval.Policy)
	if err := newRunner(box.Host).Admit(ctx, box, settings, command); err != nil {
		return err
	}
	_, err = run.BeginSession(ctx, box, command, false)
	return err
}

// ownedBoxes opens the client's sandboxes, less those that have been destroyed.
func (s *server) ownedBoxes(ctx context.Context) (boxes []*record.Sandbox, err error) {
	s.lock.Lock()
	names := slices.Collect(maps.Keys(s.owned))
	s.lock.Unlock()
	if len(s.labels) > 0 {
		all, err := s.host.Names()
		if err != nil {
			return nil, err
		}
		names = append(names, all...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if box, err := s.open(ctx, name); err == nil {
			boxes = append(boxes, box)
		} else if fault.CodeOf(err) != fault.NotFound {
			return nil, err
		}
	}
	return boxes, nil
}

func (s *server) list(ctx context.Context, _ *record.Sandbox, _ listInput) (listOutput, error) {
	boxes, err := s.ownedBoxes(ctx)
	out := listOutput{Sandboxes: []summary{}}
	for _, box := range boxes {
		listed, unredacted := s.summarize(ctx, box)
		out.Sandboxes, err = append(out.Sandboxes, listed), errors.Join(err, unredacted)
	}
	return out, err
}

func (s *server) destroy(ctx context.Context, box *record.Sandbox, _ inSandbox) (destroyOutput, error) {
	outcome := sandbox.Destroy(ctx, box, sandbox.DestroyOptions{})
	if outcome.VolumesDropped {
		box.Host.Report.Note("its volumes, with its services' data, are not kept in the trash")
	}
	if len(outcome.Dropped) > 0 {
		box.Host.Report.Note("not saved, as ignored build output: %s", strings.Join(outcome.Dropped, ", "))
	}
	return destroyOutput{outcome.Name, outcome.TrashID}, outcome.Err
}
