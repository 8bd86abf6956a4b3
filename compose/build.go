package compose

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/versions"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/progress"
)

// heredocsAPI is Docker 23's, the first whose own BuildKit reads heredocs.
const heredocsAPI = "1.42"

// Build builds an image, with BuildKit where it can. It opens no session, through which a
// Dockerfile could ask for the host's logins, so an image that needs one must be there already.
func (i *images) Build(ctx context.Context, request backend.Build, report progress.Reporter) error {
	args, labels := types.Mapping{}, map[string]string{}
	maps.Copy(args, request.Args)
	maps.Copy(labels, request.Labels)
	labels[labelImage], labels[labelBase] = request.Home, request.Base
	options := build.ImageBuildOptions{
		Tags: []string{request.Tag}, NetworkMode: request.Network, NoCache: request.NoCache, Labels: labels,
		Dockerfile: request.Dockerfile, Target: request.Target, Platform: request.Platform,
		Remove: true, ForceRemove: true,
	}
	if options.NetworkMode == network.NetworkBridge {
		options.NetworkMode = network.NetworkDefault
	}
	baseName, err := i.nameOf(ctx, request.Base)
	if err != nil {
		return err
	}
	obstacle := i.buildKitObstacle(options.NetworkMode, request.Base != "" && baseName == "")
	var notBegun error
	if obstacle == "" {
		if request.Heredocs && !request.OwnSyntax && versions.LessThan(i.api.ClientVersion(), heredocsAPI) {
			return fault.New(backend.CodeRefused, "the Dockerfile has a heredoc, which this engine can't read alone").
				Hint("use Docker 23 or later, or begin the file with `# syntax=docker/dockerfile:1`")
		}
		body, err := asGzip(request.Context)
		if err != nil {
			return err
		}
		if options.Version = build.BuilderBuildKit; baseName != "" {
			args["BASE"] = baseName
		}
		switch err = i.send(ctx, body, options, args, report); {
		case needsSession(err):
			obstacle = "this engine's BuildKit serves only the docker command"
		case errors.As(err, new(notBegunError)) && !request.Heredocs:
			// The classic builder also starts from an image's id, or from a local image for another CPU.
			obstacle, notBegun = "BuildKit can't begin this build", err
		default:
			return err
		}
	}
	if request.Heredocs {
		return fault.New(backend.CodeRefused, "the Dockerfile has a heredoc, which needs BuildKit, and %s", obstacle).
			Hint("write the step without <<, or build the image with `docker build` and name it as the image")
	}
	report.Step("  with the classic builder, as %s", obstacle)
	if options.Version = build.BuilderV1; request.Base != "" {
		args["BASE"] = request.Base
	}
	if err := i.addPlatformArgs(ctx, args, request.Platform); err != nil {
		return err
	}
	err = i.send(ctx, request.Context, options, args, report)
	if notBegun != nil && fault.CodeOf(err) == backend.CodeRefused {
		return fmt.Errorf("%w\nwith BuildKit: %w", err, notBegun)
	}
	return err
}

func (i *images) send(
	ctx context.Context, body []byte, options build.ImageBuildOptions, args types.Mapping, report progress.Reporter,
) error {
	options.BuildArgs = args.ToMappingWithEquals()
	response, err := i.api.ImageBuild(withLimits(ctx, imageLimits), bytes.NewReader(body), options)
	if err == nil {
		err = follow(response.Body, report)
	}
	return i.messages.failure("build the image "+options.Tags[0], err)
}

// needsSession reports whether BuildKit has failed for want of a session. With the containerd image store, that of
// Docker 26 and its like can't read a context that is uploaded. Only the engine's words tell.
func needsSession(err error) bool {
	if fault.CodeOf(err) != backend.CodeRefused {
		return false
	}
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return strings.Contains(reason, "failed to read downloaded context") ||
		strings.Contains(reason, "no active sessions")
}

// buildKitObstacle says why a build needs the classic builder, or returns "".
func (i *images) buildKitObstacle(mode string, namelessBase bool) string {
	switch {
	case !i.hasBuildKit:
		return "this engine has no BuildKit"
	case !slices.Contains([]string{"", network.NetworkDefault, network.NetworkHost, network.NetworkNone}, mode):
		return "BuildKit can't use the network " + mode
	case namelessBase:
		return "BuildKit can't start from an image that has no tag"
	}
	return ""
}

// nameOf returns a tag of the image with that id, or "".
func (i *images) nameOf(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	found, err := i.api.ImageInspect(ctx, id)
	return cmp.Or(found.RepoTags...), i.messages.failure("look into the image "+id, err)
}

// addPlatformArgs gives the classic builder the arguments that BuildKit defines by itself.
func (i *images) addPlatformArgs(ctx context.Context, args types.Mapping, target string) error {
	facts, err := i.Facts(ctx)
	own := "linux/" + facts.Arch
	for prefix, platform := range map[string]string{"BUILD": own, "TARGET": cmp.Or(target, own)} {
		parts := platformOf(platform)
		args.Merge(types.Mapping{
			prefix + "PLATFORM": platform, prefix + "OS": parts.OS,
			prefix + "ARCH": parts.Architecture, prefix + "VARIANT": parts.Variant,
		})
	}
	return err
}

// asGzip marks a context as an archive. BuildKit tells that from the first 1024 bytes, and would
// take a tar file whose first name is long, or not ASCII, for a Dockerfile.
func asGzip(archive []byte) ([]byte, error) {
	var out bytes.Buffer
	writer, err := gzip.NewWriterLevel(&out, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(archive)
	err = errors.Join(err, writer.Close())
	return out.Bytes(), err
}
