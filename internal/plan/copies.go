package plan

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"foundry/internal/hostpath"
	"foundry/internal/parse"
	"foundry/internal/safefs"
	"foundry/state"
)

const gitconfigFile = ".gitconfig"

// bringCopies makes the copies that the user asked for, and says which of foundry's own files they replace.
func (p *Plan) bringCopies(ctx context.Context) error {
	own, err := p.homeFilesBelowCopies(ctx)
	if err != nil {
		return err
	}
	for _, spec := range p.copies {
		folder, rel := spec.Place()
		copyTo := func(root *safefs.Root) error { return hostpath.Copy(ctx, spec.Source, root, rel) }
		if err := safefs.In(p.Box.HostFolder(folder), copyTo); err != nil {
			return err
		}
	}
	home, report := safefs.Dir(p.Box.HomeDir()), p.Box.Host.Report
	var replaced []string
	for _, name := range slices.Sorted(maps.Keys(own)) {
		switch copied, unread := home.ReadFile(name, largestHomeFile); {
		case unread == nil && bytes.Equal(copied, own[name]):
		case unread == nil && name == gitconfigFile:
			// Git takes the last value of a setting, and a byte order mark only at the start.
			both := slices.Concat(own[name], parse.Decode(copied))
			if err := home.WriteFile(name, both, 0o600); err != nil {
				return err
			}
			report.Note("the copied ~/%s is added to foundry's own, and wins where both have a setting", name)
		default:
			replaced = append(replaced, "~/"+name)
		}
	}
	if len(replaced) > 0 {
		report.Warn("--copy replaced what foundry had set up for the sandbox in %s", strings.Join(replaced, ", "))
	}
	return nil
}

// largestHomeFile is more than any file holds that a home begins with.
const largestHomeFile = 64 << 20

// homeFilesBelowCopies returns the content of each file of the home that a copy may replace.
func (p *Plan) homeFilesBelowCopies(ctx context.Context) (map[string][]byte, error) {
	files := map[string][]byte{}
	if len(p.copies) == 0 {
		return files, nil
	}
	err := safefs.WalkReadable(ctx, p.Box.HomeDir(), func(entry safefs.Entry) (err error) {
		inGuest := hostpath.GuestHome + "/" + entry.Path
		covers := func(spec hostpath.CopySpec) bool { return state.Within(inGuest, spec.Target) }
		if entry.Info.Mode().IsRegular() && slices.ContainsFunc(p.copies, covers) {
			files[entry.Path], err = safefs.Dir(p.Box.HomeDir()).ReadFile(entry.Path, largestHomeFile)
		}
		return err
	})
	return files, err
}
