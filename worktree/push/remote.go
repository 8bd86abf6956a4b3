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

// Remote is a repository as one sandbox sees it: a copy, in that sandbox's folder on the host, of what the real one has
// published. No other sandbox's work is ever in it, so it may be served whole, and it goes only with its sandbox.
type Remote struct {
	source   worktree.Source // its Origin is the real repository
	dir      string
	lfsStore git.LFSStore
	mirror   *worktree.Mirror // lends its objects; nil unless this is a remote of the sandbox's own source
	transfer git.Transfer
}

// remotesFolder is named as the gateway's files are, which stay out of the trash.
const remotesFolder = "gateway.git"

// NewRemote returns the repository that is the Origin of source.
func NewRemote(c worktree.Checkout, source worktree.Source, transfer git.Transfer) *Remote {
	remote := &Remote{source: source, lfsStore: worktree.LFSStore(c), transfer: transfer}
	if source.Origin == c.Mirror.Source.Origin {
		remote.source, remote.mirror = c.Mirror.Source, c.Mirror
	} else if remote.isNamed() {
		remote.mirror = c.Mirror
	}
	name := worktree.FolderName(remote.source.Name, source.Origin)
	remote.dir = filepath.Join(c.Mirror.Home.Sandbox(c.Name), remotesFolder, name)
	return remote
}

// Name is what the user's checkout calls the remote.
func (r *Remote) Name() string { return r.source.RemoteName() }

// isNamed reports whether this is a remote of the user's checkout other than its origin.
func (r *Remote) isNamed() bool { return r.Name() != "origin" }

func (r *Remote) copy() git.Repo { return git.Repo{Dir: r.dir} }

// withLock runs change while no other process changes the copy.
func (r *Remote) withLock(ctx context.Context, change func() error) error {
	// This fails for a destroyed sandbox, where the lock would bring its folder back.
	sandbox, name := safefs.Split(filepath.Dir(r.dir))
	if err := sandbox.MkdirAll(name); err != nil {
		return err
	}
	return state.WithLock(ctx, r.dir+".lock", r.transfer.Report.Waiting("a fetch or push of the sandbox"), change)
}

// Refresh brings the copy level with the real repository, or fails.
func (r *Remote) Refresh(ctx context.Context) (refs worktree.RemoteRefs, err error) {
	err = r.withLock(ctx, func() error {
		refs, err = r.refresh(ctx)
		return err
	})
	return refs, err
}

func (r *Remote) refresh(ctx context.Context) (refs worktree.RemoteRefs, err error) {
	user, err := r.source.Access(ctx)
	if err != nil {
		return refs, err
	}
	out, err := r.transfer.Run(ctx, user.For(git.Repo{}), git.Attempts-1,
		"ls-remote", "--symref", "--", r.source.Origin, "HEAD", git.Heads+"*", git.Tags+"*")
	if err != nil {
		return refs, err
	}
	refs = worktree.ParseRemoteRefs(out, worktree.Source{})
	if err := r.create(ctx, refs); err != nil {
		return refs, err
	}
	held, err := r.copy().Refs(ctx, git.Heads, git.Tags)
	if err == nil && !maps.Equal(held, refs.IDs) {
		if err := r.download(ctx, user, git.Heads, git.Tags); err != nil {
			return refs, err
		}
		// The remote may have moved since it was listed; what arrived is what counts.
		refs.IDs, err = r.copy().Refs(ctx, git.Heads, git.Tags)
	}
	if err != nil || git.CheckBranch(refs.Default) != nil {
		return refs, err
	}
	return refs, r.copy().Run(ctx, "symbolic-ref", "HEAD", git.Heads+refs.Default)
}

// ObjectFormat returns the hash function of a copy that was refreshed, and its id for no object.
func (r *Remote) ObjectFormat() (format, zero string, err error) {
	settings, err := git.ReadConfig(r.dir)
	if err == nil && settings.Section("extensions").Option("objectformat") == "sha256" {
		return "sha256", strings.Repeat("0", 64), nil
	}
	return "sha1", strings.Repeat("0", 40), err
}

// create makes the copy, unless it exists.
func (r *Remote) create(ctx context.Context, refs worktree.RemoteRefs) (err error) {
	if safefs.Exists(r.dir) {
		return git.RemoveRefLocks(r.dir)
	}
	if r.mirror == nil {
		return git.InitBare(ctx, r.dir, refs.ObjectFormat(), nil)
	}
	// An empty origin has no id to tell its hash function by.
	if refs, err = r.mirror.LastRefs(); err != nil {
		return err
	}
	return git.InitBare(ctx, r.dir, refs.ObjectFormat(), func(draft string) error {
		return errors.Join(git.Borrow(draft+"/objects", r.mirror.ObjectsDir()), r.mirror.CopyShallow(draft))
	})
}

// download copies the refs that begin with one of prefixes. The caller holds the lock.
func (r *Remote) download(ctx context.Context, user worktree.Access, prefixes ...string) error {
	var refspecs []string
	for _, prefix := range prefixes {
		refspecs = append(refspecs, "+"+prefix+"*:"+prefix+"*")
	}
	return r.transfer.Fetch(ctx, user.For(r.copy()), r.source.Origin, refspecs...)
}

// Advertise writes what `git upload-pack` opens with.
func (r *Remote) Advertise(ctx context.Context, version2 bool, to io.Writer) error {
	return r.uploadPack(ctx, version2, nil, to, "--advertise-refs")
}

// Upload answers one request of a fetch.
func (r *Remote) Upload(ctx context.Context, version2 bool, request string, to io.Writer) error {
	const mostReviews = 16
	// A forge keeps a ref for every review that there ever was, so these come only when asked for.
	asksForReview := regexp.MustCompile(`ref-prefix (refs/(?:pull|merge-requests|changes)/(?:\w+/)*\w*)\n`)
	var reviews []string
	for _, match := range asksForReview.FindAllStringSubmatch(request, mostReviews) {
		reviews = append(reviews, match[1])
	}
	if len(reviews) > 0 {
		user, err := r.source.Access(ctx)
		if err != nil {
			return err
		}
		slices.Sort(reviews)
		err = r.withLock(ctx, func() error { return r.download(ctx, user, slices.Compact(reviews)...) })
		if err != nil {
			return err
		}
	}
	return r.uploadPack(ctx, version2, strings.NewReader(request), to)
}

func (r *Remote) uploadPack(ctx context.Context, version2 bool, from io.Reader, to io.Writer, options ...string) error {
	protocol := "GIT_PROTOCOL=version=0"
	if version2 {
		protocol = "GIT_PROTOCOL=version=2"
	}
	g := git.Repo{}.WithEnv(protocol).WithConfig("uploadpack.allowFilter=true", "uploadpack.allowAnySHA1InWant=true")
	args := slices.Concat([]string{"upload-pack", "--strict", "--stateless-rpc"}, options, []string{"--", r.dir})
	return g.Pipe(ctx, from, to, args...)
}
