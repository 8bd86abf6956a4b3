package plan

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/image"
	"foundry/internal/parse"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	zonesFolder = "zoneinfo"
	// guestZones is where Go and musl look for time zones after the usual place. TZDIR sends glibc there too.
	guestZones = "/etc/zoneinfo"
)

// hostTimeZone returns the host's zone as a value of TZ, or "" for UTC and for one that has no name. etc is /etc.
func hostTimeZone(getenv func(string) string, etc string) string {
	zone := strings.TrimPrefix(getenv("TZ"), ":")
	if zone == "" {
		zone = filepath.Join(etc, "localtime")
	}
	if filepath.IsAbs(zone) && !strings.Contains(zone, "/zoneinfo") {
		if link, err := readLink(zone); err == nil {
			zone = link
		} else if name, err := safefs.Dir(etc).ReadFile("timezone", 256); err == nil {
			zone = strings.TrimSpace(string(parse.Decode(name)))
		}
	}
	zone = regexp.MustCompile(`^(.*/zoneinfo[^/]*/)?(posix/)?`).ReplaceAllString(zone, "")
	utc := []string{"UTC", "UTC0", "UCT", "GMT", "Universal", "Zulu"}
	if !regexp.MustCompile(`^[\w<][\w<>/+:,.-]*$`).MatchString(zone) || slices.Contains(utc, filepath.Base(zone)) {
		return ""
	}
	return zone
}

func readLink(path string) (target string, err error) {
	err = safefs.In(filepath.Dir(path), func(dir *safefs.Root) (err error) {
		target, err = dir.Readlink(filepath.Base(path))
		return err
	})
	return target, err
}

// chooseTimeZone gives the sandbox the host's zone, unless its image states one.
func chooseTimeZone(ctx context.Context, box *record.Sandbox) error {
	// On macOS, /etc is a link.
	etc, err := state.RealPath("/etc")
	zone := hostTimeZone(box.Host.Getenv, etc)
	if err != nil || zone == "" {
		return err
	}
	declared, err := imageConfig(ctx, box, box.Settings.ImageID)
	if _, stated := declared.Env["TZ"]; !stated {
		box.Settings.TimeZone = zone
	}
	return err
}

func needsZones(box *record.Sandbox, image image.Facts) bool {
	return box.Settings.TimeZone != "" && !image.HasZones
}

// addTimeZone names the zone, and not its file, because Node and Java look it up in tables of their own.
func addTimeZone(env map[string]string, box *record.Sandbox, image image.Facts) {
	if box.Settings.TimeZone != "" {
		env["TZ"] = box.Settings.TimeZone
	}
	if needsZones(box, image) {
		env["TZDIR"] = guestZones
	}
}

func zoneMounts(box *record.Sandbox, r Runtime) []backend.Mount {
	if !needsZones(box, r.image) {
		return nil
	}
	return []backend.Mount{ownMount(r.Engine, box.Path(record.EtcFolder, zonesFolder), guestZones, readOnly)}
}

// renderZones copies the host's zones for an image that has none. It takes all of them, since TZDIR also hides those
// that are installed later.
func renderZones(box *record.Sandbox, image image.Facts) error {
	if !needsZones(box, image) {
		return nil
	}
	if err := safefs.Dir(box.Path(record.EtcFolder, zonesFolder)).Make(0o755); err != nil {
		return err
	}
	for _, dir := range []string{box.Host.Getenv("TZDIR"), "/usr/share/zoneinfo", "/etc/zoneinfo"} {
		//nolint:forbidigo // No sandbox writes there, and many zones are links.
		if zones := readZones(os.DirFS(dir)); len(zones) > 0 {
			return WriteEtc(box, zones)
		}
	}
	box.Host.Report.Note("neither the image nor this machine has tzdata, so some programs will show UTC")
	return nil
}

// readZones returns what can be read of a zoneinfo folder, by its path in the sandbox's etc.
func readZones(dir fs.FS) map[string][]byte {
	zones := map[string][]byte{}
	for _, pattern := range []string{"[A-Z]*", "[A-Z]*/*", "[A-Z]*/*/*"} {
		names, _ := fs.Glob(dir, pattern) // It fails only for a bad pattern.
		for _, name := range names {
			if content, err := fs.ReadFile(dir, name); err == nil && strings.HasPrefix(string(content), "TZif") {
				zones[zonesFolder+"/"+name] = content
			}
		}
	}
	return zones
}
