package features

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/parse"
	"foundry/internal/project/fileset"
)

// installScript runs in the build, as root, beside one Feature's folder.
const installScript = `set -e
cd "${0%/*}/feature"
chmod -R 0755 ..
home_of() { { getent passwd "$1" || grep "^$1:" /etc/passwd; } 2>/dev/null | cut -d: -f6; }
set -a
. ../devcontainer-features.builtin.env
_CONTAINER_USER_HOME=$(home_of "$_CONTAINER_USER")
_REMOTE_USER_HOME=$(home_of "$_REMOTE_USER")
. ./devcontainer-features.env
set +a
./install.sh
cd /
rm -rf /tmp/dev-container-features
`

var (
	notInName    = regexp.MustCompile(`\W`)
	notFirst     = regexp.MustCompile(`^[\d_]+`)
	variableName = regexp.MustCompile(`^[\w.-]+$`)
	userName     = regexp.MustCompile(`^[\w.:@-]+$`)
)

// Resolved is the Features of a recipe, fetched and in order.
type Resolved struct {
	// Pins has each one that was fetched.
	Pins   map[string]Pin
	recipe Recipe
	order  []*feature
}

// Resolve fetches what the source's cache lacks, and each Feature that is not pinned.
// The Pins come even with an error.
func (r Recipe) Resolve(ctx context.Context, repo fileset.Set, source *Source) (Resolved, error) {
	graph := newGraph(r, repo, source)
	if _, err := graph.addAll(ctx, r.Requests, nil); err != nil {
		return Resolved{Pins: graph.pins}, err
	}
	order, err := parse.Run(ctx, graph.sorted)
	return Resolved{Pins: graph.pins, recipe: r, order: order}, err
}

// Refs lists the Features as they are written, in their order.
func (r Resolved) Refs() (refs []string) {
	for _, f := range r.order {
		refs = append(refs, f.request.Ref)
	}
	return refs
}

// Pack returns the context of a build on the image $BASE, and the MetadataLabel of the result.
func (r Resolved) Pack(base backend.ImageConfig, dockerfileName string) (context []byte, label string, err error) {
	// A label that can't be read has no entries, here as everywhere.
	entries, _ := LabelEntries(base.Labels[MetadataLabel])
	imageUser := cmp.Or(base.User, "root")
	if !userName.MatchString(imageUser) {
		return nil, "", fmt.Errorf("the image's user, %.100q, is not a name", imageUser)
	}
	var labelled struct{ ContainerUser, RemoteUser string }
	for _, entry := range entries {
		_ = json.Unmarshal(entry, &labelled) // The last entry that names a user counts.
	}
	containerUser, _, _ := strings.Cut(cmp.Or(r.recipe.ContainerUser, labelled.ContainerUser, imageUser), ":")
	remoteUser, _, _ := strings.Cut(cmp.Or(r.recipe.RemoteUser, labelled.RemoteUser, containerUser), ":")
	users := envFile(map[string]string{"_CONTAINER_USER": containerUser, "_REMOTE_USER": remoteUser})

	var out bytes.Buffer
	archive, dockerfile := tar.NewWriter(&out), []string{"ARG BASE", "FROM $BASE", "USER root"}
	for i, f := range r.order {
		dir := f.folder(i)
		steps, err := f.steps(dir)
		if err == nil {
			err = f.write(archive, dir, users)
		}
		f.ID = f.request.Ref
		entry, entryErr := json.Marshal(f.labelEntry)
		if err := errors.Join(err, entryErr); err != nil {
			return nil, "", f.failure(err)
		}
		dockerfile, entries = append(dockerfile, steps...), append(entries, entry)
	}
	text, err := json.Marshal(entries)
	// The comment gives the context another digest when only the label changes.
	dockerfile = append(dockerfile, "USER "+imageUser, "# "+digestOf(text), "")
	last := files{dockerfileName: {content: []byte(strings.Join(dockerfile, "\n"))}}
	err = errors.Join(err, last.write(archive, "."), archive.Close())
	return out.Bytes(), string(text), err
}

// Explain makes an Error of a build's failure, if its first line names the script of one Feature.
func (r Resolved) Explain(failure error) error {
	reason, _, _ := strings.Cut(failure.Error(), "\n")
	for i, f := range r.order {
		if strings.Contains(reason, "/"+f.folder(i)+"/install") {
			return f.failure(failure)
		}
	}
	return failure
}

// failure is an Error of the recipe's request that f belongs to.
func (f *feature) failure(err error) error {
	if f.wantedBy != f.request.Ref {
		err = Error{f.request.Ref, err}
	}
	return Error{f.wantedBy, err}
}

// folder is where the Feature at that place of the order lies in the context. It shows in the build's progress.
func (f *feature) folder(place int) string {
	return fmt.Sprintf("%d-%.40s", place, notInName.ReplaceAllString(path.Base(f.from.name), "-"))
}

// steps are the lines of the Dockerfile that install the Feature from dir. Its variables may refer to the image's.
func (f *feature) steps(dir string) (steps []string, err error) {
	for _, variable := range f.ContainerEnv {
		if !variableName.MatchString(variable.name) || strings.ContainsAny(variable.value, "\r\n\x00") {
			return nil, fmt.Errorf("its variable %.100q can't be set in an image", variable.name)
		}
		value := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(variable.value)
		steps = append(steps, fmt.Sprintf(`ENV %s="%s"`, variable.name, value))
	}
	inside := "/tmp/dev-container-features/" + dir
	return append(steps, "COPY "+dir+" "+inside, fmt.Sprintf(`RUN ["/bin/sh", "%s/install"]`, inside)), nil
}

func (f *feature) write(archive *tar.Writer, dir string, users file) error {
	values := map[string]string{}
	for option, declared := range f.Options {
		if declared.Default != nil {
			values[option] = string(*declared.Default)
		}
	}
	maps.Copy(values, f.request.Options)
	variables := map[string]string{}
	for _, option := range slices.Sorted(maps.Keys(values)) {
		name := strings.ToUpper(notFirst.ReplaceAllString(notInName.ReplaceAllString(option, "_"), "_"))
		variables[cmp.Or(name, "_")] = values[option]
	}
	own := maps.Clone(f.files)
	own["devcontainer-features.env"] = envFile(variables)
	beside := files{"install": {content: []byte(installScript)}, "devcontainer-features.builtin.env": users}
	return errors.Join(own.check(), beside.write(archive, dir), own.write(archive, dir+"/feature"))
}

// envFile is for a shell to source. Each value stays text.
func envFile(variables map[string]string) (out file) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		out.content = fmt.Appendf(out.content, "%s='%s'\n", name, strings.ReplaceAll(variables[name], "'", `'\''`))
	}
	return out
}
