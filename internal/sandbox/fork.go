package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path"
	"path/filepath"
	"strings"

	"foundry/credentials"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// Fork makes a sandbox from this one's present state, and starts it. With no name it chooses one.
func (b *Sandbox) Fork(ctx context.Context, name string) (*Sandbox, error) {
	if b.Damage != nil {
		return nil, b.Damage
	}
	if name != "" {
		if err := CheckName(name); err != nil {
			return nil, err
		}
	}
	if b.Checkout().Rebasing() {
		return nil, fault.New(fault.Refused, "a rebase is under way in %s, and would end on its branch and not the fork's", b.Name).Hint("finish or abort it first")
	}
	if _, err := b.verifiedEngine(ctx); err != nil {
		return nil, err
	}
	listing, err := b.Checkout().Mirror.LastListing()
	if err != nil {
		return nil, err
	}
	fork := &Sandbox{Record: b.Record, manager: b.manager}
	fork.Stopped, fork.Subnet = true, netip.Prefix{}
	var renew *strings.Replacer
	fork.Settings.Gateway.Grants, renew = credentials.Renew(b.Settings.Gateway.Grants)
	for nth := 1; ; nth++ {
		if fork.Name = name; name == "" {
			fork.Name = defaultName(b.Name, "fork", nth)
		}
		fork.Branch = freshBranch(listing, fork.Name)
		err := fork.claim(ctx, name != "", func() error { return fork.forkFrom(ctx, b, renew) })
		if name != "" || !errors.Is(err, errNameTaken) {
			return fork, err
		}
	}
}

// forkFrom first makes a whole, stopped sandbox, as a restore does.
func (b *Sandbox) forkFrom(ctx context.Context, parent *Sandbox, renew *strings.Replacer) error {
	b.manager.Report.Step("Forking %s as %s", parent.Name, b.Name)
	if err := b.withCopyIntent(ctx, "fork", "", func() error { return b.copyFrom(ctx, parent, renew) }); err != nil {
		return err
	}
	if err := b.start(ctx); errors.Is(err, ErrDegraded) {
		b.manager.Report.Warn("%v", err)
	} else if err != nil {
		return fmt.Errorf("%s is made, but could not start: %w", b.Name, err)
	}
	if err := b.openForwards(ctx); err != nil {
		b.manager.Report.Warn("the project's ports are not forwarded: %v", err)
	}
	if b.HasVolumes() {
		b.manager.Report.Note("volumes, with the services' data, are not copied")
	}
	b.SyncOrWarn(ctx)
	return nil
}

func (b *Sandbox) copyFrom(ctx context.Context, parent *Sandbox, renew *strings.Replacer) error {
	err := b.inScratch("fork", func(dir string) error {
		archive := filepath.Join(dir, archiveFile)
		var snapshot worktree.Snapshot
		err := parent.Locked(ctx, func() (err error) {
			if parent.Damage != nil {
				return parent.Damage
			}
			snapshot, err = parent.saveLive(ctx, archive, func(archive *safefs.Archive) error {
				return archive.AddTree(ctx, sectionHome, parent.HomeDir(), func(entry safefs.Entry) bool {
					return isCache(entry) || entry.Path == path.Dir(SessionLog)
				})
			})
			return err
		})
		if err != nil {
			return err
		}
		if len(snapshot.Dropped) > 0 {
			b.manager.Report.Note("ignored build output is not copied: %s", strings.Join(snapshot.Dropped, ", "))
		}
		return b.unpackFork(ctx, archive, snapshot)
	})
	if err := errors.Join(err, crashpoint.At("fork.files")); err != nil {
		return err
	}
	rules, err := gatewayd.ReadRules(parent.Path())
	if err != nil {
		return err
	}
	if err := errors.Join(state.WriteJSON(b.Path(gatewayd.RulesFile), rules), b.renewPlaceholders(ctx, renew), b.touch(), context.Cause(ctx)); err != nil {
		return err
	}
	return errors.Join(b.commit(), crashpoint.At("fork.recorded"))
}

func (b *Sandbox) unpackFork(ctx context.Context, archive string, snapshot worktree.Snapshot) (err error) {
	checkout := b.Checkout()
	if snapshot.HostHead != "" {
		return fault.New(fault.Refused, "the host's worktree has left its branch").Hint("`foundry status` names the branch to switch back to")
	}
	if err := checkout.Add(ctx, snapshot.HostCommit(), b.manager.Report); err != nil {
		return err
	}
	var unpacker safefs.Unpacker
	if _, err = unpacker.Section(sectionHome, b.HomeDir()); err == nil {
		err = checkout.Restore(ctx, &unpacker, archive, snapshot)
	}
	if err == nil {
		err = errors.Join(checkout.Seal(), checkout.Rebranch(b.Branch))
	}
	return errors.Join(err, unpacker.Close())
}

// renewPlaceholders rewrites the settings in which agents keep their key. Those are small, and lie near the top of the home.
func (b *Sandbox) renewPlaceholders(ctx context.Context, renew *strings.Replacer) error {
	const deepest, largest = 3, 4 << 20
	if len(b.Settings.Gateway.Grants) == 0 {
		return nil
	}
	return safefs.In(b.HomeDir(), func(home *safefs.Root) error {
		return safefs.WalkReadable(ctx, b.HomeDir(), func(entry safefs.Entry) error {
			mode := entry.Info.Mode()
			if mode.IsDir() && (strings.Count(entry.Path, "/") == deepest || mode&0o700 != 0o700) {
				return fs.SkipDir
			}
			if !mode.IsRegular() || mode&0o400 == 0 || entry.Info.Size() > largest {
				return nil
			}
			old, err := home.ReadFile(entry.Path, largest)
			if renewed := renew.Replace(string(old)); err == nil && renewed != string(old) {
				return home.Write(entry.Path, strings.NewReader(renewed), mode.Perm())
			}
			return err
		})
	})
}
