package confine

import (
	"context"
	"path"
	"slices"

	"foundry/internal/config"
	"foundry/worktree"
)

// GrantUncommitted grants what a checkout's files ask for as they are on disk, if that is new and approve agrees.
// It reads those on the way to the folder that source points at, and those that git reports as changed.
func GrantUncommitted(
	ctx context.Context, trust config.Trust, source worktree.Source, approve func(config.Request) error,
) (config.Request, error) {
	changed, err := worktree.ChangedPaths(ctx, source.Git(), "--untracked-files=all", "--ignore-submodules=all", "--",
		":(glob)**/"+config.ProjectFile, ":(glob)**/"+config.LocalFile)
	if err != nil {
		return nil, err
	}
	folders := []string{path.Clean(source.Subfolder)}
	for _, name := range changed {
		folders = append(folders, path.Dir(name))
	}
	slices.Sort(folders)
	var request config.Request
	findSource := func() (worktree.Source, error) { return source, nil }
	for _, folder := range slices.Compact(folders) {
		layers, err := layersOnDisk(ctx, trust.Home, source.Location, folder, findSource)
		if err != nil {
			return nil, err
		}
		items, err := layers.Request()
		if err != nil {
			return nil, err
		}
		request = append(request, slices.DeleteFunc(items, func(item config.Item) bool {
			return slices.ContainsFunc(request, func(known config.Item) bool { return known.Package == item.Package })
		})...)
	}
	if err := trust.Mark(request); err != nil {
		return nil, err
	}
	if request = request.Waiting(); len(request) == 0 {
		return nil, nil
	}
	if err := approve(request); err != nil {
		return nil, err
	}
	return request, trust.Add(ctx, request)
}
