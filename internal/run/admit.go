package run

import (
	"cmp"
	"context"
	"errors"

	"foundry/internal/approvals"
	"foundry/internal/audit"
	"foundry/internal/fault"
)

// Admit applies the rules to a command that its caller then leaves running, and
// records its start. Its end is not foundry's to see.
func (p Pipeline) Admit(ctx context.Context, folder string, args []string) error {
	p.Approval = cmp.Or(p.Approval, Never)
	j := &execution{Pipeline: p, Request: Request{Args: args, Folder: folder, Level: WorkspaceWrite}}
	err := j.admit(ctx)
	if code := fault.CodeOf(err); code == fault.Refused || code == approvals.CodeAborted {
		return errors.Join(err, j.auditRefusal(code))
	} else if err != nil {
		return err
	}
	return j.audit(audit.Event{Kind: audit.Exec}, "admitted to the session, "+string(j.Level))
}
