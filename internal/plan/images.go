package plan

import (
	"cmp"
	"context"
	"maps"
	"os/user"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/fileops"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/image/registries"
	"foundry/internal/progress"
	"foundry/internal/project"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/internal/signing"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// projectImages fits a sandbox and its project to what their images declare.
type projectImages struct {
	box     *record.Sandbox
	project *project.Project
	runtime *Runtime
	// remoteUser is the devcontainer's, and homeLinks lead from the home to what the image has in theirs.
	remoteUser project.RemoteUser
	homeLinks  map[string]string
	// volumes are those that only the image has asked for.
	volumes []string
}

// prepareImages gets the images, and works out what depends on them and on this machine.
func (p *Plan) prepareImages(ctx context.Context, hostRegistries func() ([]registries.Registry, error)) error {
	defer timing.Step(ctx, "get the image and relay")()
	p.images = projectImages{box: p.Box, project: p.project, runtime: &p.Runtime}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if p.Runtime, err = PrepareRuntime(ctx, p.Box, p.Config); err != nil {
			return p.images.explain(err)
		}
		for _, shortfall := range p.Runtime.Engine.Shortfalls() {
			p.Box.Host.Report.Warn("%s", shortfall)
		}
		if p.Box.Docker.OnCluster() && p.Box.Settings.PIDs > 0 {
			p.Box.Host.Report.Warn("a pod can't limit its processes, so its node's podPidsLimit applies instead; " +
				"`resources.pids: 0` in your config accepts that")
		}
		if err := p.images.applyMetadata(ctx); err != nil {
			return err
		}
		if err := p.tools.add(ctx, p.Box); err != nil {
			return err
		}
		if err := OpenRoot(ctx, p.Box, &p.Runtime); err != nil {
			return err
		}
		if err := chooseTimeZone(ctx, p.Box); err != nil {
			return err
		}
		if err := p.images.apply(ctx, p.Config); err != nil {
			return err
		}
		declared := func() (backend.ImageConfig, error) { return imageConfig(ctx, p.Box, p.Box.Settings.ImageID) }
		if err := p.resolveEnv(declared); err != nil {
			return err
		}
		return p.addRegistries(ctx, hostRegistries)
	})
	var identity worktree.Identity
	var key signing.Key
	group.Go(func() (err error) {
		settings, err := p.base.mirror.UserSettings(ctx)
		if err != nil {
			return err
		}
		if err := p.readProjectServers(ctx); err != nil {
			return err
		}
		p.userGit = chooseGitSettings(p.Box, settings, p.knownSecrets())
		identity = findIdentity(settings, p.Box.Host.Report)
		if !p.Config.Git.Sign {
			return nil
		}
		committer := identity.Name + " <" + identity.Email + ">"
		if key, err = signing.FindKey(ctx, settings, committer, hostCheckout(p.Box.Source)); err != nil {
			return err
		}
		return key.Try(ctx)
	})
	err := group.Wait()
	// Not earlier: the other goroutine reads all of the settings.
	p.Box.Settings.Identity, p.Box.Settings.Git.Signing = identity, key
	return err
}

// apply gets the services' images, and works out what depends on them and on the sandbox's own.
func (i *projectImages) apply(ctx context.Context, cfg config.Config) error {
	if err := i.applyRemoteUser(ctx); err != nil {
		return err
	}
	if err := i.addVolumes(); err != nil {
		return err
	}
	for n := range i.project.Setup.Services {
		service := &i.project.Setup.Services[n]
		if _, err := ObtainServiceImage(ctx, i.box, cfg, service); err != nil {
			return err
		}
		declared, err := imageConfig(ctx, i.box, service.ImageID)
		if err != nil {
			return err
		}
		i.project.ApplyImage(service, declared)
	}
	i.box.Settings.Project, i.box.Settings.Gateway.Links = i.project.Setup, i.project.Links()
	return nil
}

// resolveEnv adds the dev container's variables, which may refer to those that the image declares.
func (p *Plan) resolveEnv(declared func() (backend.ImageConfig, error)) (err error) {
	s := &p.Box.Settings
	s.Env, err = p.project.Env(s.Env, func() (config.Variables, error) {
		fromImage, err := declared()
		inherited := config.Variables{}
		maps.Copy(inherited, fromImage.Env)
		maps.Copy(inherited, environment(p.Box, p.Runtime.image))
		return inherited, err
	})
	if err != nil {
		return err
	}
	p.planInstall()
	return checkSecrets(*s, p.knownSecrets())
}

// explain adds the ways around a devcontainer's image that can't be used.
func (i *projectImages) explain(err error) error {
	if !i.project.ImageFromDevcontainer || fault.CodeOf(err) != image.CodeUnavailable {
		return err
	}
	// What the cause says of the default image is for a user who has passed --image.
	hint, _, _ := strings.Cut(fault.HintOf(err), "; without --image")
	return fault.New(image.CodeUnavailable, "the devcontainer's image: %w", err).
		Hint("%s; --image takes its place, and --no-devcontainer leaves the whole file out",
			cmp.Or(hint, "fix it and commit"))
}

// findIdentity returns whom the sandbox's commits are by: the user, or else a name made from their login.
func findIdentity(settings worktree.UserSettings, report progress.Reporter) worktree.Identity {
	who := settings.Identity()
	if who.Name != "" && who.Email != "" {
		return who
	}
	login := guestUser
	if account, err := user.Current(); err == nil {
		login = account.Username
	}
	who.Name, who.Email = cmp.Or(who.Name, login), cmp.Or(who.Email, login+"@localhost")
	report.Note("git has no user.name and user.email here, so commits are by %s <%s>", who.Name, who.Email)
	return who
}

// addVolumes deals with each VOLUME of the image that lies among the sandbox's work. The engine mounts one unasked, and
// what is written there reaches neither the host nor the trash. So it may hold only what can be made again, and then it
// becomes one of the sandbox's own volumes.
func (i *projectImages) addVolumes() error {
	for _, target := range i.runtime.image.Volumes {
		inHome, belowHome := strings.CutPrefix(target, hostpath.GuestHome+"/")
		holds := func(volume services.Volume) bool { return state.Within(target, volume.Target) }
		replaces := func(mount hostpath.Mount) bool { return mount.Target == target }
		switch {
		case slices.ContainsFunc(i.project.Setup.Volumes, holds), slices.ContainsFunc(i.box.Settings.Mounts, replaces):
		case strings.HasPrefix(target, "/foundry/"), belowHome && !inCache(inHome):
			return hidesWork(i.box, target)
		case belowHome, strings.HasPrefix(target, hostpath.Workspace+"/"):
			if i.project.AddVolume(services.OwnVolume(backend.MainName, target)) != nil {
				return hidesWork(i.box, target)
			}
			i.volumes = append(i.volumes, target)
		}
	}
	return nil
}

// inCache reports whether a path of the home lies in a folder that the trash leaves out anyway.
func inCache(name string) bool {
	return name != "." && (fileops.IsCache(name, true) || inCache(path.Dir(name)))
}

// CheckUnignored is for a volume in the workspace that git turns out not to ignore. It
// refuses one that only the image has asked for, and warns of any other.
func (p *Plan) CheckUnignored(target string) error {
	if slices.Contains(p.images.volumes, target) {
		return hidesWork(p.Box, target)
	}
	p.Box.Host.Report.Warn("git doesn't ignore the volume %s: uncommitted files there are not seen on the host, "+
		"and not kept in the trash", strings.TrimPrefix(target, hostpath.Workspace+"/"))
	return nil
}

func hidesWork(box *record.Sandbox, target string) error {
	const hides = "the image %s has a VOLUME at %s, which would hide work from the host and the trash"
	return fault.New(image.CodeUnavailable, hides, box.Settings.Image, target).
		Hint("choose another --image, or list the folder under `volumes` in the config if it may be lost")
}
