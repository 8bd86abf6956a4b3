package registries

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/state"
)

// hostWith returns the variables of a host that has these tools, and no other.
func hostWith(t *testing.T, scripts map[string]string) (user string, environ []string) {
	user = t.TempDir()
	for name, text := range scripts {
		write(t, filepath.Join(user, "bin", name), "#!/bin/sh\n"+text+"\n")
	}
	for _, name := range []string{"grep", "sed", "sleep"} {
		path, err := exec.LookPath(name)
		if err := errors.Join(err, os.Symlink(path, filepath.Join(user, "bin", name))); err != nil {
			t.Fatal(err)
		}
	}
	return user, []string{"PATH=" + filepath.Join(user, "bin"), "HOME=" + user}
}

func TestAHangingOrBrokenToolCostsOnlyItsOwnAnswer(t *testing.T) {
	user, environ := hostWith(t, map[string]string{
		"gem": "echo https://gems.example", "go": "exit 2", "pnpm": `echo >>"$HOME/calls"; sleep 600`,
	})
	// A loaded machine may need longer to start the tools that do answer.
	for timeout := 200 * time.Millisecond; ; timeout *= 4 {
		write(t, filepath.Join(user, "calls"), "")
		home, answers := state.Home(t.TempDir()), make([]cacheFile, 20)
		var commands sync.WaitGroup
		for i := range answers {
			commands.Go(func() {
				var err error
				if answers[i], err = askHost(t.Context(), home, environ, timeout); err != nil {
					t.Error(err)
				}
			})
		}
		commands.Wait()
		calls, err := os.ReadFile(filepath.Join(user, "calls"))
		wrong := slices.IndexFunc(answers, func(answer cacheFile) bool {
			return len(answer.Registries) != 1 || !slices.Equal(answer.Silent, []string{"pnpm", "go"})
		})
		if err == nil && len(calls) == 1 && wrong < 0 {
			return
		}
		if len(calls) > 1 || timeout > hostTimeout {
			t.Fatalf("pnpm was asked %d times (%v), and the answers are %+v", len(calls), err, answers)
		}
	}
}

func TestAPartialAnswerIsWarnedOfAndSoonReplaced(t *testing.T) {
	home := state.Home(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		output := "registry asking npm\nregistry pip https://pip.example\n"
		ask := func(wantFound int, wantSaid string) {
			t.Helper()
			var said string
			found, err := InImage(t.Context(), home, "id", func(context.Context, string) ([]byte, error) {
				return []byte(output), errors.New("no answer")
			}, func(event progress.Event) { said += event.Text })
			if start, _, _ := strings.Cut(said, " when "); err != nil || len(found) != wantFound || start != wantSaid {
				t.Errorf("got %v and %v, and it said %q", found, err, said)
			}
		}
		ask(1, "npm in the image gave no answer")
		output += "registry npm https://npm.example\nregistry answered npm\nregistry end\n"
		ask(1, "npm in the image gave no answer")
		time.Sleep(partialLife)
		ask(2, "")
	})
}

func TestNeitherAnInterruptNorADeadEngineIsKeptAsAnAnswer(t *testing.T) {
	home := state.Home(t.TempDir())
	ctx, interrupt := context.WithCancel(t.Context())
	for _, run := range []Runner{
		func(context.Context, string) ([]byte, error) { return nil, fault.New(fault.Engine, "it is down") },
		func(context.Context, string) ([]byte, error) {
			interrupt()
			return []byte("registry asking npm\n"), ctx.Err()
		},
	} {
		if found, err := InImage(ctx, home, "id", run, nil); err == nil {
			t.Errorf("got %v", found)
		}
	}
	if _, err := os.Stat(home.Cache("registries")); err == nil {
		t.Error("an answer was kept")
	}
}

func TestSettingsAreReadAsTheToolsPrintThem(t *testing.T) {
	user, environ := hostWith(t, map[string]string{
		"pip": `echo "global.index-url='https://beaten.example'"; echo "install.index-url='https://pip.example'"`,
		"npm": `echo '; registry = "https://beaten.example/" ; overridden'; echo 'registry = "https://npm.example/"'`,
	})
	write(t, filepath.Join(user, ".condarc"), "channel_alias: https://conda.example\n")
	found, err := OnHost(t.Context(), state.Home(t.TempDir()), environ, nil)
	want := []string{"conda.example", "npm.example", "pip.example"}
	if got := Combine(found, nil).Allow; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
