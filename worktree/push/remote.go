package push

import (
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// Remote is a repository as one sandbox sees it: a copy, in that sandbox's
// host-only folder, of what the real one has published. No other sandbox's work
// is ever in it, so it may be served whole, and no cleanup but its sandbox's takes it.
type Remote struct {
	source   worktree.Source // its Origin is the real repository
	dir      string
	private  string           // the sandbox's git directory
	base     *worktree.Mirror // lends its objects; nil unless this is a remote of the sandbox's own source
	transfer git.Transfer
}

// remotesFolder is named as the gateway's files are, which stay out of the trash.
const remotesFolder = "gateway.git"

// NewRemote returns the repository that is the Origin of source.
func NewRemote(c worktree.Checkout, source worktree.Source, transfer git.Transfer) *Remote {
	remote := &Remote{source: source, private: c.SandboxGitDir(), transfer: transfer}
	if source.Origin == c.Mirror.Source.Origin {
		remote.source, remote.base = c.Mirror.Source, c.Mirror
	} else if source.Remote.Name != "" {
		remote.base = c.Mirror
	}
	key := worktree.MirrorKey(remote.source.Name, source.Origin)
	remote.dir = filepath.Join(c.Mirror.Home.Sandbox(c.Name), remotesFolder, key)
	return remote
}

// Name is what the user's checkout calls the remote.
func (r *Remote) Name() string { return r.source.RemoteName() }

func (r *Remote) copy() git.Repo { return git.Repo{Dir: r.dir} }

// locked runs change while no other process changes the copy.
func (r *Remote) locked(ctx context.Context, change func() error) error {
	// This fails for a destroyed sandbox, where the lock would bring its folder back.
	sandbox, name := safefs.ParentOf(filepath.Dir(r.dir))
	if err := sandbox.MkdirAll(name); err != nil {
		return err
	}
	lock, err := state.Acquire(ctx, r.dir+".lock", r.transfer.Report.Waiting("a fetch or push of the sandbox"))
	if err != nil {
		return err
	}
	return errors.Join(change(), lock.Unlock())
}

// Refresh brings the copy level with the real repository, or fails.
func (r *Remote) Refresh(ctx context.Context) (listing worktree.RemoteRefs, err error) {
	err = r.locked(ctx, func() error {
		listing, err = r.refresh(ctx)
		return err
	})
	return listing, err
}

func (r *Remote) refresh(ctx context.Context) (worktree.RemoteRefs, error) {
	user, err := r.source.UserAccess(ctx)
	if err != nil {
		return worktree.RemoteRefs{}, err
	}
	out, err := r.transfer.Retry(ctx, user.User, git.TransferAttempts-1, "ls-remote", "--symref", "--", r.source.Origin, "HEAD", git.Heads+"*", git.Tags+"*")
	if err != nil {
		return worktree.RemoteRefs{}, err
	}
	listing := worktree.ParseListing(out, worktree.Source{})
	if err := r.create(ctx, listing); err != nil {
		return listing, err
	}
	held, err := r.refs(ctx)
	if err == nil && !maps.Equal(held, listing.IDs) {
		if err := r.download(ctx, user, git.Heads, git.Tags); err != nil {
			return listing, err
		}
		// The remote may have moved since it was listed; what arrived is what counts.
		listing.IDs, err = r.refs(ctx)
	}
	if err != nil || git.CheckBranch(listing.Default) != nil {
		return listing, err
	}
	return listing, r.copy().Run(ctx, "symbolic-ref", "HEAD", git.Heads+listing.Default)
}

func (r *Remote) refs(ctx context.Context) (map[string]string, error) {
	out, err := r.copy().Output(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)", git.Heads, git.Tags)
	return worktree.ParseListing(out, worktree.Source{}).IDs, err
}

// ObjectFormat returns the hash function of a copy that was refreshed, and its id for no object.
func (r *Remote) ObjectFormat() (format, zero string, err error) {
	settings, err := git.ReadConfig(filepath.Join(r.dir, "config"))
	if err == nil && settings.Section("extensions").Option("objectformat") == "sha256" {
		return "sha256", strings.Repeat("0", 64), nil
	}
	return "sha1", strings.Repeat("0", 40), err
}

// create makes the copy, whole or not at all, unless it exists.
func (r *Remote) create(ctx context.Context, listing worktree.RemoteRefs) (err error) {
	if !safefs.IsMissing(r.dir) {
		return git.RemoveRefLocks(r.dir)
	}
	if r.base != nil {
		// An empty origin has no id to tell its hash function by.
		if listing, _, err = r.base.Stored(); err != nil {
			return err
		}
	}
	draft := r.dir + ".new"
	if err := (&worktree.Mirror{Refs: listing}).InitBare(ctx, draft); err != nil {
		return err
	}
	if r.base != nil {
		if err := errors.Join(borrow(filepath.Join(draft, "objects"), r.base.ObjectsDir()), r.base.CopyShallow(draft)); err != nil {
			return err
		}
	}
	return safefs.RenameFile(draft, r.dir)
}

func borrow(objects string, lenders ...string) error {
	return safefs.WriteNew(filepath.Join(objects, "info", "alternates"), strings.Join(lenders, "\n")+"\n")
}

// download copies the refs that begin with one of prefixes. The caller holds the lock.
func (r *Remote) download(ctx context.Context, user worktree.Access, prefixes ...string) error {
	args := []string{"fetch", "--progress", "--prune", "--no-tags", "--update-shallow", "--no-recurse-submodules", "--no-write-fetch-head", "--", r.source.Origin}
	for _, prefix := range prefixes {
		args = append(args, "+"+prefix+"*:"+prefix+"*")
	}
	g := user.In(r.copy()).WithConfig("fetch.unpackLimit=1", "fetch.pruneTags=false", "fetch.writeCommitGraph=false")
	if _, err := r.transfer.Retry(ctx, g, git.TransferAttempts, args...); err != nil {
		return err
	}
	return worktree.Consolidate(ctx, r.copy())
}

// Advertise writes what `git upload-pack` opens with.
func (r *Remote) Advertise(ctx context.Context, version2 bool, to io.Writer) error {
	return r.uploadPack(ctx, version2, nil, to, "--advertise-refs")
}

// Upload answers one request of a fetch.
func (r *Remote) Upload(ctx context.Context, version2 bool, request string, to io.Writer) error {
	const mostReviews = 16
	// A forge keeps a ref for every review that there ever was, so these come only when asked for.
	var reviews []string
	for _, match := range regexp.MustCompile(`ref-prefix (refs/(?:pull|merge-requests|changes)/(?:\w+/)*\w*)\n`).FindAllStringSubmatch(request, mostReviews) {
		reviews = append(reviews, match[1])
	}
	if len(reviews) > 0 {
		user, err := r.source.UserAccess(ctx)
		if err != nil {
			return err
		}
		slices.Sort(reviews)
		if err := r.locked(ctx, func() error { return r.download(ctx, user, slices.Compact(reviews)...) }); err != nil {
			return err
		}
	}
	return r.uploadPack(ctx, version2, strings.NewReader(request), to)
}

func (r *Remote) uploadPack(ctx context.Context, version2 bool, request io.Reader, to io.Writer, options ...string) error {
	protocol := "GIT_PROTOCOL=version=0"
	if version2 {
		protocol = "GIT_PROTOCOL=version=2"
	}
	g := git.Repo{}.WithEnv(protocol).WithConfig("uploadpack.allowFilter=true", "uploadpack.allowAnySHA1InWant=true")
	return g.Pipe(ctx, request, to, slices.Concat([]string{"upload-pack", "--strict", "--stateless-rpc"}, options, []string{"--", r.dir})...)
}
