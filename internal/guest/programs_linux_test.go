package guest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// programFixture is a sandbox's PATH, tool store and gateway, in one folder.
type programFixture struct {
	*testing.T
	dir string
	p   addedProgram
	// offline has the gateway fail. Otherwise it stores the program.
	offline  atomic.Bool
	requests atomic.Int32
	said     string
}

func newProgramFixture(t *testing.T, name string) *programFixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	f := &programFixture{T: t, dir: dir}
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		end := FetchEvent{FetchFailed, "no registry\x1b answers"}
		if !f.offline.Load() {
			end = FetchEvent{Kind: FetchDone}
			f.store(path.Base(r.URL.Path), "9.0.0", "#!/bin/sh\n", Latest)
		}
		for _, event := range []FetchEvent{{FetchStep, "Fetching"}, end} {
			check(t, json.NewEncoder(w).Encode(event))
		}
	}))
	t.Cleanup(gateway.Close)
	f.p = addedProgram{
		ProgramSettings: ProgramSettings{
			Links: dir + "/links", URL: "http://gateway.test/programs/", Proxy: gateway.Listener.Addr().String(),
		},
		name: name, self: f.write("guest", ""), path: dir + "/home:" + dir + "/bin:" + dir + "/image",
		notes: dir + "/notes", glibc: true, show: func(event FetchEvent) { f.said += event.Text },
	}
	f.link("bin/"+name, f.p.self)
	return f
}

func (f *programFixture) write(name, content string) string {
	file := filepath.Join(f.dir, name)
	check(f.T, os.MkdirAll(filepath.Dir(file), 0o755))
	check(f.T, os.WriteFile(file, []byte(content), 0o755))
	return file
}

func (f *programFixture) link(name, target string) {
	check(f.T, os.Remove(f.write(name, "")))
	check(f.T, os.Symlink(target, filepath.Join(f.dir, name)))
}

func (f *programFixture) store(name, version, content, as string) {
	link := "links/" + ProgramLink(name, as)
	check(f.T, os.RemoveAll(filepath.Join(f.dir, link)))
	f.link(link, f.write("store/"+name+"-"+version, content))
}

// own gives the image a program that says its version, and counts how often.
func (f *programFixture) own(says string) {
	f.write("image/"+f.p.name, fmt.Sprintf("#!/bin/sh\necho >>%s/asked\necho %q\n", f.dir, says))
}

func (f *programFixture) want(want string, requests int32) {
	f.Helper()
	file, before, err := f.p.choose()
	got := strings.ReplaceAll(fmt.Sprint(file, " ", before), f.dir+"/", "")
	if err != nil {
		got = err.Error()
	}
	if !strings.Contains(got, want) || f.requests.Load() != requests {
		f.Errorf("got %q after %d requests, want %q after %d", got, f.requests.Load(), want, requests)
	}
}

func TestAnAddedProgramIsFetchedOnceUnlessTheImageHasIt(t *testing.T) {
	f := newProgramFixture(t, "claude")
	f.link("image/claude", "/nowhere")
	f.write("home/claude", "a wrapper, which has called the guest")
	f.offline.Store(true)
	f.want("the image has no claude, and foundry can't add it: no registry  answers", 1)
	f.offline.Store(false)
	f.want("store/claude-9.0.0 [claude]", 2)
	f.want("store/claude-9.0.0 [claude]", 2)
	equal(t, "the progress", f.said, "FetchingFetching")

	f.p.glibc = false
	f.want("need glibc", 2)
	check(t, os.Remove(f.dir+"/image/claude"))
	f.own("1.0.0")
	f.p.glibc = true
	f.want("image/claude [claude]", 2)
}

func TestAPinBeatsAnotherVersionInTheImage(t *testing.T) {
	f := newProgramFixture(t, "codex")
	f.offline.Store(true)
	f.own("codex-cli 1.2.3")
	f.store("codex", "9.0.0", "", Latest)
	f.p.Pinned = map[string]string{"codex": "1.2.3"}
	f.want("image/codex", 0)

	f.p.Pinned["codex"] = "1.2.30"
	f.want("image/codex", 1)
	equal(t, "the warning", strings.Contains(f.said, "is not the pinned version 1.2.30"), true)
	f.store("codex", "1.2.30", "", "1.2.30")
	f.want("store/codex-1.2.30", 1)
	asked, err := os.ReadFile(f.dir + "/asked")
	check(t, err)
	equal(t, "the times that it was asked its version", len(asked), 1)
}

func TestOnlyAnOldGHIsReplaced(t *testing.T) {
	for says, want := range map[string]string{
		"gh version 2.23.0 (2023-02-27 Debian 2.23.0+dfsg1-1)": "store/", "gh version 2.82.0-pre": "store/",
		"gh version 2.82.1 (2025-10-22)": "image/", "gh version 2.102.0": "image/", "gh version DEV": "image/",
	} {
		f := newProgramFixture(t, "gh")
		f.store("gh", "9.0.0", "", Latest)
		f.own(says)
		f.want(want, 0)
	}
}

func TestAScriptRunsWithTheStoresNode(t *testing.T) {
	f := newProgramFixture(t, "gemini")
	f.offline.Store(true)
	f.store("gemini", "1.0.0", "#!/usr/bin/env -S node --no-warnings\n", Latest)
	f.want("store/gemini-1.0.0 [gemini]", 1)
	f.store(Node, "24.0.0", "", Latest)
	f.want("store/node-24.0.0 [node --no-warnings store/gemini-1.0.0]", 1)
}

func TestAContainerKeepsItsTmux(t *testing.T) {
	f := newProgramFixture(t, "tmux")
	f.want("store/tmux-9.0.0", 1)
	f.store("tmux", "10.0.0", "", Latest)
	f.own("tmux 3.3a")
	f.want("store/tmux-9.0.0", 1)
	check(t, os.RemoveAll(f.p.notes))
	f.want("image/tmux", 1)
}

func TestAnOldGlibcCountsAsNone(t *testing.T) {
	for loader, want := range map[string]bool{
		"ld-2.17.so": false, "ld-2.27.so": false, "ld-2.28.so": true, "ld-linux-x86-64.so.2": true,
	} {
		f := &programFixture{T: t, dir: t.TempDir()}
		f.link("lib64/ld-linux-x86-64.so.2", f.write("lib/"+loader, ""))
		if got := hasGlibc(f.dir); got != want {
			t.Errorf("%s: got %t", loader, got)
		}
	}
	if hasGlibc(t.TempDir()) {
		t.Error("an image with no loader has glibc")
	}
}
