package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"foundry/internal/approvals"
	"foundry/internal/audit"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/run"
)

// kindTool marks a tool call in the audit log.
const kindTool audit.Kind = "tool"

type toolUse struct{ tool, sandboxID string }

// policies reads the config afresh.
func (s *server) policies() (config.ToolPolicies, error) {
	settings, err := s.host.UserConfig()
	policies := config.ToolPolicies{}
	maps.Copy(policies, settings.MCP.Tools)
	maps.Copy(policies, s.Tools)
	// Under untrusted, exec asks about each command that may write, and a prompt can stand for any.
	untrusted := cmp.Or(s.Approval, run.Approval(settings.Approval.Policy)) == run.Untrusted
	if untrusted && policies["exec"] != config.ToolDeny {
		policies["send"] = cmp.Or(policies["send"], config.ToolPrompt)
	}
	// Whoever has restricted a tool means those that do as much, too.
	for tool, likes := range map[string][]string{
		"send": {"exec"}, "update": {"exec"}, "start_job": {"exec"}, "kill_job": {"exec"}, "ports": {"exec"},
		"peek": {"read_file"}, "list_files": {"read_file"}, "read_job": {"read_file"}, "list_jobs": {"read_file"},
		"rewind": {"write_file"}, "edit_file": {"read_file", "write_file"},
	} {
		for _, strictest := range []config.ToolPolicy{config.ToolDeny, config.ToolPrompt} {
			if slices.ContainsFunc(likes, func(like string) bool { return policies[like] == strictest }) {
				policies[tool] = cmp.Or(policies[tool], strictest)
			}
		}
	}
	return policies, err
}

// admit returns nil if the call may go ahead, and records it in the sandbox's audit log.
func (s *server) admit(ctx context.Context, tool string, box *record.Sandbox, words []string) error {
	policies, err := s.policies()
	if err != nil {
		return err
	}
	policy := cmp.Or(policies[tool], config.ToolAllow)
	switch policy {
	case config.ToolDeny:
		err = fault.New(fault.Refused, "the user's policy denies the tool %s", tool)
	case config.ToolPrompt:
		err = s.ask(ctx, tool, box, words)
	}
	if box == nil {
		return err
	}
	event := audit.Event{Kind: kindTool, Denied: err != nil, Rule: string(policy), Detail: tool}
	return errors.Join(err, audit.Append(box.Path(), event))
}

// ask goes to `foundry approvals`, and never to the client, which could answer for itself.
func (s *server) ask(ctx context.Context, tool string, box *record.Sandbox, words []string) error {
	q := approvals.Question{
		Topic: approvals.AskTool, Sandbox: "foundry mcp", Command: append([]string{tool}, words...),
		Reason:  "the policy of this MCP tool is prompt",
		Answers: []approvals.Answer{approvals.Once, approvals.Deny, approvals.Abort},
	}
	use := toolUse{tool: tool}
	if box != nil {
		q.Sandbox, use.sandboxID = box.Name, box.ID
		q.Answers = []approvals.Answer{approvals.Once, approvals.ForSandbox, approvals.Deny, approvals.Abort}
	}
	if _, known := s.approved.Load(use); known {
		return nil
	}
	answer, err := newRunner(hostOf(ctx)).Ask(ctx, q)
	switch {
	case errors.Is(err, approvals.ErrNobody):
		return fault.New(fault.Refused, "the tool %s needs the user's approval, and %w", tool, err).By(fault.ByNobody).
			Hint("the user can answer with `foundry approvals --watch`")
	case answer == approvals.Deny:
		return fault.New(fault.Refused, "the user denied this call").By(fault.ByPerson)
	case answer == approvals.Abort:
		return fault.New(approvals.CodeAborted, "the user denied this call, and asks you to stop").By(fault.ByPerson)
	case answer == approvals.ForSandbox:
		s.approved.Store(use, nil)
	}
	return err
}
