package toolchain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"foundry/internal/guest"
	"foundry/internal/toolchain/versions"
)

// latestLife is how long "latest" means the same version.
const latestLife = 7 * 24 * time.Hour

// Complete adds to requests the tools that those run on, which come first in the result.
func Complete(requests []versions.Request) []versions.Request {
	all := slices.Clone(requests)
	for _, request := range requests {
		base := kinds[request.Tool].runsOn
		if base != "" && !slices.ContainsFunc(all, func(other versions.Request) bool { return other.Tool == base }) {
			all = append(all, versions.Request{Tool: base, File: request.File})
		}
	}
	slices.SortFunc(all, func(a, b versions.Request) int {
		return cmp.Or(cmp.Compare(kinds[a.Tool].runsOn, kinds[b.Tool].runsOn), cmp.Compare(a.Tool, b.Tool))
	})
	return all
}

// Resolve returns a tool for each of the Complete requests that can have one: the image's own if it fits, or else the
// store's. It reports those that can't, and fails only when ctx ends.
func (s *Store) Resolve(ctx context.Context, requests []versions.Request, offer Offer) ([]Tool, error) {
	r := resolver{Store: s, offer: offer}
	var tools []Tool
	var offline, otherLibc []string
	var whyOffline error
	for _, request := range requests {
		tool, err := r.resolve(ctx, request, offer.serves(request.Tool, requests, tools))
		asked, instead := describe(request.Tool, request.Version), "goes without it"
		if own := offer.Versions[request.Tool]; tool.Version == "" && own != "" {
			tool = Tool{Version: own, Source: FromImage}
		}
		if tool.Version != "" {
			tool.Name, tool.From = request.Tool, request.File
			tools, instead = append(tools, tool), "has "+tool.String()
		}
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, ErrOffline):
			offline, whyOffline = append(offline, asked), cmp.Or(whyOffline, err)
		case errors.Is(err, errOtherLibc):
			otherLibc = append(otherLibc, asked)
		case err != nil:
			s.Report.Warn("%s asks for %s, and the sandbox %s: %v", request.File, asked, instead, err)
		}
	}
	if len(offline) > 0 {
		s.Report.Note("not fetched: %s; %v", strings.Join(offline, ", "), whyOffline)
	}
	if len(otherLibc) > 0 {
		s.Report.Warn("the image lacks %s, and foundry adds tools only to an image with glibc %s or later",
			strings.Join(otherLibc, ", "), guest.OldestGlibc)
	}
	return tools, nil
}

// Questions returns the names to Inspect an image for, before its offer can Resolve requests.
func Questions(requests []versions.Request) (names []string) {
	also := map[string][]string{"go": {"cc"}, "python": {"pip"}}
	for _, request := range requests {
		names = append(append(names, request.Tool), also[request.Tool]...)
	}
	return names
}

// serves reports whether the image's own tool is of use in any version, given the tools that are chosen so far.
func (o Offer) serves(name string, requests []versions.Request, chosen []Tool) bool {
	switch name {
	case "npm":
		// A Node from the store hides it behind its own.
		return !slices.ContainsFunc(chosen, func(t Tool) bool { return t.Package == "nodejs" })
	case "python":
		// Many images have Python only for the system's scripts, with no way to install a project's packages.
		isUV := func(request versions.Request) bool { return request.Tool == "uv" }
		return o.Versions["pip"] != "" || slices.ContainsFunc(requests, isUV)
	}
	return true
}

var errOtherLibc = errors.New("the image has another C library")

type resolver struct {
	*Store
	offer Offer
}

// resolve may return a stand-in together with the error that says why it is one.
func (r resolver) resolve(ctx context.Context, request versions.Request, ownServes bool) (Tool, error) {
	own := Tool{Version: r.offer.Versions[request.Tool], Source: FromImage}
	want := wantOf(request)
	switch {
	case ownServes && r.offer.fits(request.Tool, request.Version):
		return own, nil
	case want.Source == FromConda && !r.offer.RunsStoredTools():
		return Tool{}, errOtherLibc
	}
	tool, err := r.get(ctx, want)
	if err == nil {
		return tool, nil
	}
	var choices []string
	if missing, ok := errors.AsType[*MissingError](err); ok {
		choices = missing.Available
	}
	stored, unread := r.stored(want)
	if len(choices) == 0 {
		choices = stored
	}
	if ownServes {
		choices = append(slices.Clone(choices), own.Version)
	}
	near := standIn(request, choices)
	if near == "" || unread != nil {
		return Tool{}, errors.Join(err, unread)
	} else if near == own.Version && ownServes {
		return own, err
	}
	want.Version, want.exact = versions.Constraint{Prefix: near}, true
	tool, failed := r.Get(ctx, want)
	if failed != nil {
		return Tool{}, errors.Join(err, failed)
	}
	return tool, err
}

// get asks again what the latest version is, from time to time. The stored one will do if that fails.
func (r resolver) get(ctx context.Context, want Want) (Tool, error) {
	if want.Version.Latest && time.Since(r.listOf(want).Asked) > latestLife {
		want.Refresh = true
	}
	tool, err := r.Get(ctx, want)
	if want.Refresh && errors.Is(err, ErrOffline) {
		if stored, found, unread := r.Find(ctx, want); found || unread != nil {
			return stored, unread
		}
	}
	return tool, err
}

// standIn returns which of choices is nearest to what can't be had: the next newer one of its series, or else the
// newest of that. It is "" if the series has none. A request that names no version gets the newest of all.
func standIn(request versions.Request, choices []string) string {
	asked := lowest(request.Version)
	numbers := strings.Split(asked, ".")
	count := max(kinds[request.Tool].series, 1)
	series := versions.Constraint{Prefix: strings.Join(numbers[:min(count, len(numbers))], ".")}
	choices = list{Versions: choices}.candidates(Want{})
	slices.Reverse(choices)
	var older string
	for _, version := range choices {
		newer := asked != "" && versions.Compare(version, asked) >= 0
		switch {
		case newer && (series.Allows(version) || request.OrNewer && older == ""):
			return version
		case series.Allows(version):
			older = version
		}
	}
	return older
}

func describe(name string, version versions.Constraint) string {
	if version == (versions.Constraint{}) {
		return name
	}
	return name + " " + version.String()
}
