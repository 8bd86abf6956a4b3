package features

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// isNamed reports whether a reference in installsAfter or overrideFeatureInstallOrder means f, in any version.
func (g *graph) isNamed(f *feature, text string) bool {
	ref, err := parseReference(text, g.recipe.Dir)
	isFormer := func(id string) bool { return f.from.registry != nil && path.Dir(f.from.name)+"/"+id == ref.name }
	return err == nil && (ref.name == f.from.name || slices.ContainsFunc(f.LegacyIDs, isFormer))
}

// sorted returns the Features in the order of the specification. Each round takes those whose
// dependencies are in, keeps those that stand first in the recipe's Order, and sorts them by name.
func (g *graph) sorted(ctx context.Context) (order []*feature, err error) {
	rank, after := map[*feature]int{}, map[*feature][]*feature{}
	for _, f := range g.all {
		if rank[f] = slices.IndexFunc(g.recipe.Order, func(ref string) bool { return g.isNamed(f, ref) }); rank[f] < 0 {
			rank[f] = len(g.recipe.Order)
		}
		for _, other := range g.all {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			means := func(ref string) bool { return other.from.name != f.from.name && g.isNamed(other, ref) }
			if slices.Contains(f.needs, other) || slices.ContainsFunc(f.InstallsAfter, means) {
				after[f] = append(after[f], other)
			}
		}
	}
	isOut := func(f *feature) bool { return !slices.Contains(order, f) }
	for len(order) < len(g.all) {
		var round []*feature
		var waiting []string
		for _, f := range g.all {
			if isOut(f) && slices.ContainsFunc(after[f], isOut) {
				waiting = append(waiting, f.request.Ref)
			} else if isOut(f) {
				round = append(round, f)
			}
		}
		if len(round) == 0 {
			return nil, fmt.Errorf("these Features wait for each other: %s", strings.Join(waiting, ", "))
		}
		slices.SortFunc(round, func(a, b *feature) int {
			return cmp.Or(rank[a]-rank[b], cmp.Compare(a.from.name, b.from.name),
				cmp.Compare(a.request.String(), b.request.String()))
		})
		first := rank[round[0]]
		order = append(order, slices.DeleteFunc(round, func(f *feature) bool { return rank[f] != first })...)
	}
	return order, nil
}
