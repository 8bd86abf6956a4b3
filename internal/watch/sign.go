package watch

import (
	"context"
	"errors"

	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/signing"
	"foundry/network/gateway"
	"foundry/worktree"
)

// signHook returns what signs the sandbox's commits and tags, or nil if it was made without git.sign.
func signHook(box *record.Sandbox) gateway.SignHook {
	key, who := box.Settings.Git.Signing, box.Settings.Identity
	if key == (signing.Key{}) {
		return nil
	}
	return func(ctx context.Context, payload []byte) ([]byte, string, error) {
		inside := sandbox.OpenGit(box)
		signature, what, err := signing.Signer{
			Key: key, Person: signing.Person(who.Name, who.Email), Base: box.Base,
			Inside: worktree.SandboxGit(inside), Source: box.Checkout().Mirror.Upstream(),
		}.Sign(ctx, payload)
		return signature, what, errors.Join(err, inside.Close())
	}
}
