package plan

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/internal/config"
	"foundry/internal/image"
	"foundry/internal/record"
)

func TestAnEnvFileSeesNothingOfTheHost(t *testing.T) {
	t.Setenv("OF_HOST", "private")
	const file = "\ufeff# mine\r\nexport A=1\r\nB=\"$A two\" # both\r\nC='$A'\r\nD=${OF_HOST}\r\n" +
		"PATH=$HOME/bin:$PATH\r\nOF_HOST"
	found, unset, err := parseEnvFile(t.Context(), []byte(file))
	want := config.Variables{"A": "1", "B": "1 two", "C": "$A", "D": "", "PATH": "/home/dev/bin:$PATH"}
	if err != nil || !maps.Equal(found, want) || !slices.Equal(unset, []string{"OF_HOST"}) {
		t.Errorf("got %q, %q, %v", found, unset, err)
	}
	for _, broken := range []string{"A=1\nB='private", "A=1\npri!vate=1"} {
		_, _, err := parseEnvFile(t.Context(), []byte(broken))
		if said := fmt.Sprint(err); !strings.Contains(said, "line ") || strings.Contains(said, "vate") {
			t.Errorf("%q: got %v", broken, err)
		}
	}
}

func TestTheHostsTimeZoneIsFoundByName(t *testing.T) {
	linked, copied := t.TempDir(), t.TempDir()
	if err := errors.Join(
		os.Symlink("/var/db/timezone/zoneinfo/Asia/Tokyo", filepath.Join(linked, "localtime")),
		os.WriteFile(filepath.Join(copied, "timezone"), []byte("Europe/Oslo\n"), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ variable, etc, want string }{
		{"", linked, "Asia/Tokyo"}, {"", copied, "Europe/Oslo"}, {"", t.TempDir(), ""},
		{":" + linked + "/localtime", copied, "Asia/Tokyo"},
		{":/usr/share/zoneinfo/posix/Asia/Baku", linked, "Asia/Baku"},
		{"CET-1CEST,M3.5.0,M10.5.0/3", linked, "CET-1CEST,M3.5.0,M10.5.0/3"}, {"Etc/UTC", linked, ""},
	} {
		if got := hostTimeZone(func(string) string { return c.variable }, c.etc); got != c.want {
			t.Errorf("TZ=%s: got %q, want %q", c.variable, got, c.want)
		}
	}
	box := &record.Sandbox{}
	box.Settings.TimeZone = "Asia/Tokyo"
	for has, want := range map[bool]string{true: "", false: guestZones} {
		env := map[string]string{}
		if addTimeZone(env, box, image.Facts{HasZones: has}); env["TZ"] != "Asia/Tokyo" || env["TZDIR"] != want {
			t.Errorf("with tzdata %v: got %v", has, env)
		}
	}
}
