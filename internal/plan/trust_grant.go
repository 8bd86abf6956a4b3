package plan

import (
	"bytes"
	"context"
	"path"
	"slices"

	"foundry/internal/config"
	"foundry/internal/image/oci"
	"foundry/internal/progress"
	"foundry/internal/project"
	"foundry/internal/record"
	"foundry/state"
	"foundry/worktree"
)

// maxListedPackages leaves room for other grants among the hashes that are kept for a repository.
const maxListedPackages = 128

// TrustQuestion is what a commit's files ask for.
type TrustQuestion struct {
	Items config.Request
	// Commands need no trust, as they run in a sandbox. But there they have whatever is granted.
	Commands []config.Value
}

// GrantTrust grants what a source's files ask for, and returns it all. approve first gets the items that it hasn't
// seen, each with its status. It may be called again, since what a submodule asks for can be read only once that
// submodule is trusted.
func GrantTrust(
	ctx context.Context, host *record.Host, source worktree.Source, from string, approve func(TrustQuestion) error,
) (seen TrustQuestion, err error) {
	cfg, err := host.UserConfig()
	if err != nil {
		return seen, err
	}
	b, trust := newBase(host, source, cfg, Request{From: from}), TrustOf(host, source)
	report := progress.OnceEach(host.Report)
	for {
		var all TrustQuestion
		err := b.hold(ctx, func() (err error) {
			if err = b.fetch(ctx); err == nil {
				all, err = listTrustItems(ctx, projectFiles{host, source, b.tree}, b.mirror, report)
			}
			return err
		})
		if err == nil {
			err = trust.Mark(all.Items)
		}
		fresh := TrustQuestion{Items: without(all.Items, seen.Items)}
		if err != nil || len(fresh.Items) == 0 {
			return seen, err
		}
		if len(seen.Items) == 0 {
			seen.Commands, fresh.Commands = all.Commands, all.Commands
		}
		seen.Items = append(seen.Items, fresh.Items...)
		if err := approve(fresh); err != nil {
			return seen, err
		}
		isSubmodule := func(item config.Item) bool { return path.Base(item.Source) == ".gitmodules" }
		if err := trust.Add(ctx, all.Items); err != nil || !slices.ContainsFunc(fresh.Items.Waiting(), isSubmodule) {
			return seen, err
		}
	}
}

func without(items, known config.Request) config.Request {
	return slices.DeleteFunc(slices.Clone(items), func(item config.Item) bool {
		return slices.ContainsFunc(known, func(old config.Item) bool {
			return old.Value == item.Value && bytes.Equal(old.Content, item.Content)
		})
	})
}

// listTrustItems lists what a commit asks for, in whichever folder a sandbox starts. What a submodule asks for
// shows once that is trusted.
func listTrustItems(
	ctx context.Context, files projectFiles, mirror *worktree.Mirror, report progress.Reporter,
) (q TrustQuestion, err error) {
	host := files.host
	in := project.Input{Source: files.source, Tree: files.tree, Trust: trustIn(host, files.source, false)}
	in.Report, in.HasAccess = report, oci.User{Getenv: host.Getenv}.HasAccess
	if in.Config, err = q.addFolder(ctx, files, in, ""); err != nil {
		return q, err
	}
	for _, folder := range files.allPackages(report) {
		// The other items still apply to a sandbox that starts elsewhere.
		if _, err := q.addFolder(ctx, files, in, folder); ctx.Err() != nil {
			return q, context.Cause(ctx)
		} else if err != nil {
			report.Warn("%v", err)
		}
	}
	list := func(d worktree.Dependency) (bool, error) {
		q.Items = append(q.Items, dependencyItem(d))
		status, err := in.Trust.Status(dependencyItem(d))
		return status == config.Granted, err
	}
	err = worktree.AskDependencies(ctx, mirror, files.tree, host.Transfer(in.Config.Config), list)
	if err != nil && ctx.Err() == nil {
		// The other items still apply to a sandbox that is made with --no-submodules.
		report.Warn("%v", err)
	}
	return q, context.Cause(ctx)
}

// allPackages lists the commit's folders that have settings, those on the way to where the user pointed first.
func (f projectFiles) allPackages(report progress.Reporter) []string {
	var near, others []string
	for name := range f.tree.Entries {
		switch folder := path.Dir(name); {
		case folder == "." || path.Base(name) != config.ProjectFile:
		case state.Within("/"+f.source.Subfolder, "/"+folder):
			near = append(near, folder)
		default:
			others = append(others, folder)
		}
	}
	slices.Sort(near)
	slices.Sort(others)
	all := slices.Concat(near, others)
	if len(all) > maxListedPackages {
		report.Warn("only %d of the %d packages with settings are listed; for another, run this in its folder",
			maxListedPackages, len(all))
	}
	return all[:min(len(all), maxListedPackages)]
}

// addFolder adds what the files of one package, or with "" of the top, ask for. It returns the config without trust.
func (q *TrustQuestion) addFolder(
	ctx context.Context, files projectFiles, in project.Input, folder string,
) (_ config.Result, err error) {
	packages, err := files.packagesDownTo(folder)
	if err != nil {
		return in.Config, err
	}
	layers, err := files.load(ctx, packages)
	if err != nil {
		return in.Config, err
	}
	settings, err := layers.Request()
	if err != nil {
		return in.Config, err
	}
	if in.Config, err = layers.Resolve(false); err != nil {
		return in.Config, err
	}
	in.Config.WarnOfOverruled(in.Report)
	items, commands, err := project.TrustItems(ctx, in)
	if err != nil {
		return in.Config, err
	}
	settings = slices.DeleteFunc(settings, func(item config.Item) bool { return item.Package != folder })
	q.Items = slices.Concat(q.Items, settings, without(items, q.Items))
	for _, command := range commands {
		if !slices.Contains(q.Commands, command) {
			q.Commands = append(q.Commands, command)
		}
	}
	return in.Config, nil
}
