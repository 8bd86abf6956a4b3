package merge

import (
	"context"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
)

// setting returns one value of the user's git config, with a boolean spelled "true" or "false".
func setting(ctx context.Context, user git.Repo, key string) (string, error) {
	return user.Output(ctx, "config", "--type=bool-or-str", "--default=unset", "--get", key)
}

// obeyConfig applies what the user's config says of fast-forwards and signatures, as `git merge` would.
func (m *merger) obeyConfig(ctx context.Context) error {
	ff, err := setting(ctx, m.user, "merge.ff")
	if err != nil {
		return err
	}
	options, err := setting(ctx, m.user, "branch."+m.result.Branch+".mergeOptions")
	if err != nil {
		return err
	}
	for option := range strings.FieldsSeq(options) {
		if value, ok := map[string]string{"--ff": "true", "--no-ff": "false", "--ff-only": "only"}[option]; ok {
			ff = value
		}
	}
	m.fastForward = !m.Squash && ff != "false" && slices.Equal(m.bases, []string{m.head})
	if ff == "only" && !m.Squash && !m.fastForward {
		return fault.New(fault.Git, "your git config allows only fast-forwards, and %s is behind your branch", m.name).
			Hint("use --squash or --branch")
	}
	if verify, err := setting(ctx, m.user, "merge.verifySignatures"); err != nil || verify != "true" {
		return err
	}
	signature, err := m.user.Output(ctx, "log", "-1", "--no-show-signature", "--format=%G?", m.tip, "--")
	if err == nil && signature != "G" {
		return fault.New(fault.Git, "commit %.10s has no trusted signature, and merge.verifySignatures is on", m.tip).
			Hint("use --branch, and merge that branch yourself")
	}
	return err
}

// commit returns where HEAD goes, and makes that commit of the draft's index if need be.
func (m *merger) commit(ctx context.Context, drafting git.Repo, message string) (string, error) {
	if m.fastForward {
		return m.tip, nil
	}
	tree, err := drafting.Output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree, "-p", m.head}
	if !m.Squash {
		args = append(args, "-p", m.tip)
	} else if before, err := m.user.Output(ctx, "rev-parse", m.head+"^{tree}"); err != nil || before == tree {
		return m.head, err
	}
	if sign, err := setting(ctx, m.user, "commit.gpgSign"); err != nil {
		return "", err
	} else if sign == "true" {
		args = append(args, "--gpg-sign")
	}
	return m.user.OutputWith(ctx, strings.NewReader(message), args...)
}

func (m *merger) commitMessage(ctx context.Context) (string, error) {
	message := m.message()
	if !m.Squash && !m.fastForward {
		// This adds the list of commits that merge.log asks for.
		heads := strings.NewReader(m.tip + "\t\tcommit '" + m.tip + "'\n")
		var err error
		if message, err = m.user.OutputWith(ctx, heads, "fmt-merge-msg", "--message", message); err != nil {
			return "", err
		}
	}
	message, err := m.user.OutputWith(ctx, strings.NewReader(message), "stripspace")
	return message + "\n", err
}

func (m *merger) message() string {
	switch commits := m.result.Commits; {
	case strings.TrimSpace(m.Message) != "":
		return m.Message
	case !m.Squash:
		return "Merge the sandbox " + m.name
	case len(commits) == 1 && commits[0].Subject != "":
		return commits[0].Subject
	}
	message := "Squash the sandbox " + m.name + "\n\n"
	for _, commit := range slices.Backward(m.result.Commits) {
		message += "* " + commit.Subject + "\n"
	}
	return message
}
