package plan

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
)

func TestCopiesGoWhereTheEngineCanWriteThem(t *testing.T) {
	file := func(target string) backend.Mount { return backend.Mount{Target: target, File: true} }
	mounts := []backend.Mount{
		file("/app/data/seed.sql"), file("/app/conf"), {Target: "/app"}, {Target: "/app/data", Volume: true},
		file("/etc/a.conf"), file("/etc/sub/b.conf"), {Target: "/etc/conf.d"}, file("/run/secrets/key"),
	}
	for writableRoot, want := range map[bool]string{
		true: "/ /etc/a.conf /etc/sub/b.conf; /app/data /app/data/seed.sql; +/app /app /app/conf; " +
			"+/etc/conf.d /etc/conf.d; +/run/secrets /run/secrets/key",
		false: "/app/data /app/data/seed.sql; +/app /app /app/conf; +/etc /etc/a.conf /etc/sub/b.conf; " +
			"+/etc/conf.d /etc/conf.d; +/run/secrets /run/secrets/key",
	} {
		_, folders := splitMounts(false, mounts, writableRoot, []string{"/run:mode=1777"})
		var all []string
		for _, folder := range folders {
			line := map[bool]string{true: "+"}[folder.added] + folder.mount.Target
			for _, part := range folder.parts {
				line += " " + part.Target
			}
			all = append(all, line)
		}
		if got := strings.Join(all, "; "); got != want {
			t.Errorf("with a writable root %v:\n got %s\nwant %s", writableRoot, got, want)
		}
	}
}

func TestAnUploadIsReadableAndLeavesInnerVolumesAlone(t *testing.T) {
	f := newFixture(t, nil)
	dir := strings.TrimSuffix(f.write("copy/run", "text"), "/run")
	f.write("copy/data/hidden", "text")
	f.equal("the set-up", errors.Join(os.Chmod(dir+"/run", 0o700), os.Symlink("/elsewhere", dir+"/link")), nil)
	c := withCopies(t.Context(), backend.Container{Mounts: []backend.Mount{
		{Source: dir, Target: "/app", ReadOnly: true}, {Source: "data", Target: "/app/data", Volume: true},
	}}, fileOwner{7, 8}, false)
	var stream bytes.Buffer
	f.equal("the upload's failure", c.Uploads[0].Write(tar.NewWriter(&stream)), nil)
	var entries []string
	for archive := tar.NewReader(&stream); ; {
		header, err := archive.Next()
		if err != nil {
			f.equal("the end", errors.Is(err, io.EOF), true)
			break
		}
		entries = append(entries, fmt.Sprintf("%s %o %d%s", header.Name, header.Mode, header.Uid, header.Linkname))
	}
	f.equal("the entries", entries, []string{"/ 755 7", "link 755 7/elsewhere", "run 755 7"})
}

func TestASandboxInVolumesMountsNothingOfTheHost(t *testing.T) {
	f := newFixture(t, contents{
		"db.conf": "", ".foundry.yaml": "services: {db: {image: db, volumes: ['./db.conf:/etc/db.conf']}}",
	})
	f.addImage("db")
	f.configure("files: volume\nroot: read-only")
	p := f.plan(Request{Name: "box"})
	p.Runtime.image.CABundle = "/etc/ssl/certs/ca-certificates.crt"
	spec := Spec(p.Box, p.Runtime)
	var writes []string
	for _, mount := range append(spec.Main.Mounts, spec.Services[0].Mounts...) {
		if f.equal("that "+mount.Target+" is a volume", mount.Volume, true); !mount.ReadOnly {
			writes = append(writes, mount.Target)
		}
	}
	f.equal("what it may write", writes, []string{"/workspace", "/foundry/git", "/home/dev"})
	f.wantRefusal(Request{Mounts: []string{f.write("data/file", "") + ":/data"}}, CodeInVolumes, "shares no folder")
}

func TestVolumesAreTriedOnlyWhereTheUserLeavesTheChoice(t *testing.T) {
	f := newFixture(t, nil)
	at := f.fake.About.Endpoint
	attempts := func(inVolumes error) (tried []config.Files, code fault.Code) {
		err := FindingFiles(f.host, func() error {
			files, err := ChooseFiles(f.host, at)
			if tried = append(tried, files); files == config.SharedFiles {
				return backend.Unseen(at, errors.New("no such folder"))
			}
			return errors.Join(err, inVolumes)
		})
		return tried, fault.CodeOf(err)
	}
	f.configure("files: shared")
	f.equal("as the user says", fmt.Sprint(attempts(nil)), "[shared]engine_cannot_see_files")
	f.configure("")
	f.equal("with a mount", fmt.Sprint(attempts(fault.New(CodeInVolumes, "no"))),
		"[shared volume]engine_cannot_see_files")
	tried, _ := attempts(nil)
	f.equal("after a failure, which settles nothing", fmt.Sprint(tried), "[shared volume]")
	tried, _ = attempts(nil)
	f.equal("after a success", fmt.Sprint(tried), "[volume]")
}
