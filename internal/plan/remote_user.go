package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"time"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/safefs"
	"foundry/state"
)

const profileVersion = 1

// applyMetadata adds the settings in the label of a devcontainer's image. It comes before
// the root is opened, which has to know the volumes.
func (i *projectImages) applyMetadata(ctx context.Context) error {
	if !i.project.UsesDevcontainer() {
		return nil
	}
	declared, err := imageConfig(ctx, i.box, i.box.Settings.ImageID)
	if err != nil {
		return err
	}
	i.remoteUser, err = i.project.ApplyMetadata(ctx, declared, environment(i.box, i.runtime.image))
	i.box.Settings.Project = i.project.Setup
	return err
}

// applyRemoteUser gives the sandbox the tools and the profile of the user whom its devcontainer expects.
func (i *projectImages) applyRemoteUser(ctx context.Context) error {
	s, report, user := &i.box.Settings, i.box.Host.Report, i.remoteUser
	if user.Name == "" {
		return nil
	}
	declared, err := imageConfig(ctx, i.box, s.ImageID)
	if err != nil {
		return err
	}
	account, found := i.runtime.image.Account(user.Name)
	if !found {
		report.Note("the image has no user %.100q, so there is no home or profile to take", user.Name)
		return nil
	}
	profile, err := i.inspectProfile(ctx, account, user.Probe)
	if ctx.Err() != nil || fault.CodeOf(err) == fault.Engine {
		return cmp.Or(context.Cause(ctx), err)
	} else if err != nil {
		report.Warn("the variables in the profile of %s are left out: %v", account.Name, err)
	}
	from := account.Home
	if from == hostpath.GuestHome {
		from = guest.ImageHome
	}
	hidden := from == guest.ImageHome && len(profile.Entries) > 0
	if !s.WritableRoot && (hidden || profile.Closed && account.Name != "root") {
		report.Warn("what the image has in %s is out of reach, unless `root` is writable", account.Home)
		profile.Entries = nil
	}
	i.homeLinks = map[string]string{}
	for _, entry := range profile.Entries {
		// The sandbox's own .bashrc reads it from there.
		i.homeLinks[cmp.Or(map[string]string{".bashrc": ".bashrc.image"}[entry], entry)] = path.Join(from, entry)
	}
	i.project.Setup.ProfilePath = profile.AddedPath(i.runtime.image.Path)
	own := environment(i.box, i.runtime.image)
	maps.DeleteFunc(profile.Env, func(name, value string) bool {
		_, taken := own[name]
		return taken || config.Variables{name: value}.Validate() != nil
	})
	i.project.AddProfile(profile.Env)
	// nvm refuses to work while npm has a prefix, and has a folder of its own for each Node.
	if s.WritableRoot && cmp.Or(profile.Env["NVM_DIR"], declared.Env["NVM_DIR"]) != "" {
		i.project.AddProfile(map[string]string{"NPM_CONFIG_PREFIX": ""})
	}
	return nil
}

// inspectProfile looks into the image as the sandbox's user will see it, with no network and none of its files.
func (i *projectImages) inspectProfile(ctx context.Context, account image.Account, mode string) (image.Profile, error) {
	uid, gid := GuestIDs(i.runtime.Engine)
	helper := bareContainer(cmp.Or(i.runtime.opened, i.box.Settings.ImageID))
	helper.User, helper.HostUsers = fmt.Sprintf("%d:%d", uid, gid), i.runtime.Engine.Remapped
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", helper.Image, helper.User, account, mode))
	file := i.box.Host.Home.Cache("profiles", fmt.Sprintf("%x.json", key))
	// A file that can't be read counts as missing, since it can be made again.
	profile, err := state.ReadJSON[image.Profile](file, profileVersion)
	if err == nil {
		// Its time tells cleanup when it was last used.
		return profile, safefs.IgnoreMissing(safefs.In(filepath.Dir(file), func(dir *safefs.Root) error {
			return dir.SetModTime(filepath.Base(file), time.Now())
		}))
	}
	err = withOfflineHelper(ctx, i.box, helper, func(ctx context.Context, client *guest.Client) (err error) {
		profile, err = image.ProbeProfile(ctx, client, account, mode)
		return err
	})
	if err == nil {
		err = safefs.Dir(filepath.Dir(file)).Make(0o700)
	}
	if profile.Version = profileVersion; err != nil {
		return profile, err
	}
	return profile, state.WriteJSON(file, profile)
}
