package files

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"foundry/internal/fault"
	"foundry/state"
)

// MaxRegions is how many mounts a command can be given in reasonable time.
const MaxRegions = 2000

// Rules say what a command may do with the host's files.
type Rules struct {
	AllowWrite, DenyWrite []Pattern
	DenyRead, AllowRead   []Pattern
	// Guarded is DenyWrite for paths whose guard can be lifted, as that of a guarded name can.
	Guarded []Pattern
	// Lift are paths of AllowWrite that are writable even if they are guarded. The guards below them hold.
	Lift []string
	// Secret is DenyRead for paths that may not be made either.
	Secret []Pattern
	// Unsearched are folders, such as caches, whose settings files are other projects'.
	Unsearched []string
	// Git is where the user's git finds its settings for every repository.
	Git GitSettings
}

// Guard holds the state of the files before a command, to compare with that after it.
type Guard struct {
	Layout Layout
	// Unread are git configs that can't be parsed, so that the hooks which they name aren't guarded.
	Unread []string
	// Trace is the value for the command's GIT_TRACE2, once Begin has set it.
	Trace string

	dir      string
	cacheDir string
	rules    Rules
	sets     sets
	searches []*search
	// known holds the guarded paths that existed before the command.
	known map[string]bool
	// denied holds those that the user has denied, or that are secret.
	denied map[string]bool
	// mounted describes the files that only a mount keeps from being read or written.
	mounted map[string]fs.FileInfo
	// links and absent are checked afterwards, since no mount can protect a symlink, or a path that doesn't exist.
	links  []state.Symlink
	absent []string
	// madeByOthers reports whether the command can't have made path.
	madeByOthers func(path string) bool

	// resolver is nil once NewGuard has returned, since the command can change any folder that it may write.
	resolver state.Resolver
	git      gitRun
}

// NewGuard resolves the rules for a command that starts in dir. It keeps what it
// learns of folders in cacheDir.
func NewGuard(ctx context.Context, rules Rules, dir, cacheDir string) (*Guard, error) {
	g := &Guard{
		dir: dir, madeByOthers: func(string) bool { return false }, resolver: state.Resolver{},
		rules: rules, sets: sets{pathSet{}, pathSet{}, pathSet{}, pathSet{}, pathSet{}},
		known: map[string]bool{}, denied: map[string]bool{}, mounted: map[string]fs.FileInfo{},
	}
	defer func() { g.resolver = nil }()
	if err := g.addAllowed(dir); err != nil {
		return nil, err
	}
	if err := g.addHidden(); err != nil {
		return nil, err
	}
	g.planSearches(cacheDir)
	g.addLifted()
	denied, err := expand(g.rules.DenyWrite)
	if err != nil {
		return nil, err
	}
	for _, path := range denied {
		g.deny(path)
	}
	g.reserveSecrets()
	found, err := g.find(ctx, denied, false)
	if err != nil {
		return nil, err
	}
	// The search can take long.
	clear(g.resolver)
	for _, path := range found {
		g.protect(path)
	}
	g.protectHooks(found)
	g.links = slices.DeleteFunc(g.links, func(l state.Symlink) bool { return !g.sets.canReplace(l.Path) })
	g.Layout = g.sets.layout(g.links)
	if count := len(g.Layout.Regions) + len(g.Layout.Pinned); count > MaxRegions {
		return nil, fault.New(fault.Refused, "%d paths would need guarding, and the limit is %d", count, MaxRegions).
			Hint("run in a smaller folder, or deny whole folders instead of the files in them")
	}
	return g, nil
}

// addAllowed refuses a symlink that an earlier command could have put where a rule expects a folder.
func (g *Guard) addAllowed(dir string) error {
	var routes []state.Route
	for _, kind := range []struct {
		patterns []Pattern
		set      pathSet
	}{{g.rules.AllowWrite, g.sets.writable}, {g.rules.AllowRead, g.sets.readable}} {
		paths, err := expand(kind.patterns)
		if err != nil {
			return err
		}
		for _, path := range paths {
			r := g.resolver.Follow(path)
			kind.set.add(r)
			routes = append(routes, r)
		}
	}
	replaceable := maps.Clone(g.sets.writable)
	replaceable[dir] = true
	for _, r := range routes {
		for _, l := range r.Links {
			length := replaceable.nearest(filepath.Dir(l.Path))
			if length > 0 && r.Info != nil && !state.Within(r.End, l.Path[:length]) {
				const problem = "the allowed path %s is a symlink that a confined command could have made"
				return fault.New(fault.Refused, problem, l.Path).Hint("if you mean %s, allow it by that name", r.End)
			}
		}
	}
	return nil
}

func (g *Guard) addHidden() error {
	paths, err := expand(slices.Concat(g.rules.DenyRead, g.rules.Secret))
	if err != nil {
		return err
	}
	for _, path := range paths {
		// Most credential stores don't exist, and this takes one call to tell.
		if _, err := os.Lstat(path); isAbsent(err) {
			continue
		}
		r := g.resolver.Follow(path)
		if r.End != "/" {
			if g.sets.hidden.add(r); r.Info != nil {
				g.mounted[r.End] = r.Info
			}
			g.links = append(g.links, r.Links...)
			continue
		}
		// The top stays, for symlinks such as /bin.
		entries, err := os.ReadDir("/")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if top := "/" + entry.Name(); entry.Type()&fs.ModeSymlink == 0 {
				g.sets.hidden[top] = entry.IsDir()
			}
		}
	}
	return nil
}

// reserveSecrets keeps a command from making a store, such as ~/.ssh, that the host would then obey.
func (g *Guard) reserveSecrets() {
	ends := map[string]string{}
	for _, secret := range g.rules.Secret {
		dir, name := filepath.Split(secret.Path)
		if _, ok := ends[dir]; !ok {
			ends[dir] = g.resolver.Follow(dir).End
		}
		if g.sets.access(filepath.Join(ends[dir], name)) == Write {
			if _, err := os.Lstat(secret.Path); err != nil {
				g.deny(secret.Path)
			}
		}
	}
}

// protect guards path, what it leads to, and what the symlinks in it lead to.
func (g *Guard) protect(path string) {
	if g.known[path] {
		return
	}
	g.known[path] = true
	r := g.resolver.Follow(path)
	g.known[r.End] = true
	g.links = append(g.links, r.Links...)
	if _, lifted := g.sets.lifted[r.End]; lifted {
		return
	}
	writable := g.sets.access(r.End) == Write
	g.sets.readOnly.add(r)
	switch {
	case !writable:
	case r.Info == nil:
		g.absent = append(g.absent, r.End)
	default:
		g.mounted[r.End] = r.Info
		if r.Info.IsDir() {
			for _, other := range symlinksIn(r.End) {
				g.protect(other)
			}
		}
	}
}
