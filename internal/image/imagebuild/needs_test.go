package imagebuild

import (
	"strings"
	"testing"

	"foundry/internal/backend"
)

func TestOnlyTheImagesOfTheTargetArePulled(t *testing.T) {
	const dockerfile = `# syntax=front:1
ARG TAG=1
ARG BASE=base:$TAG
FROM --platform=linux/arm64 tools AS Tools
FROM unused AS unused
FROM $BASE AS app
ARG http_proxy
COPY --from=tools / /
RUN --mount=type=cache,target=/c --mount=from=data,target=/d true
FROM scratch
COPY --from=1 / /
RUN <<EOF
true
EOF`
	context, err := PackTexts(map[string]string{"Dockerfile": dockerfile, "other": "FROM other"})
	if err != nil {
		t.Fatal(err)
	}
	request := backend.Build{Context: context, Args: map[string]string{"TAG": "2"}}
	for target, want := range map[string]string{"app": "base:2 data toolslinux/arm64", "": "unused"} {
		request.Target = target
		needs, err := ReadNeeds(request)
		var images []string
		for _, image := range needs.Images {
			images = append(images, image.Name+image.Platform)
		}
		if err != nil || strings.Join(images, " ") != want || !needs.Heredocs || needs.Syntax != "front:1" ||
			strings.Join(needs.Args, " ") != "TAG BASE http_proxy" {
			t.Errorf("the target %q: got %+v, %v; want %s", target, needs, err, want)
		}
	}
	if request.Context, err = WithoutSyntax(request); err != nil {
		t.Fatal(err)
	}
	if needs, err := ReadNeeds(request); err != nil || needs.Syntax != "" || len(needs.Args) != 3 {
		t.Errorf("without its syntax: %+v, %v", needs, err)
	}
}
