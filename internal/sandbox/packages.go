package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"foundry/internal/capture"
	"foundry/internal/config"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/sudo"
	"foundry/network"
)

const (
	longestPackageNote = 32 << 10
	reinstallTimeout   = 15 * time.Minute
)

// reinstallPackages gives a container that has just started the packages that sudo has noted, and that it lacks. What
// can't be installed is named in a warning, and is tried again at the next start.
func reinstallPackages(ctx context.Context, box *record.Sandbox) error {
	const note = "~/" + sudo.NoteFile
	var names []string
	err := WithFolders(ctx, box, func(f Folders) (err error) {
		names, err = notedPackages(f.Home)
		return err
	})
	if err != nil {
		box.Host.Report.Warn("%s, which lists the packages that sudo has installed: %v", note, err)
	}
	if len(names) == 0 {
		return nil
	}
	missing, err := installMissing(ctx, box, names)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(missing) > 0 {
		const lacks = "%s lacks packages that sudo had installed: %s (%v); install them inside, or take them out of %s"
		box.Host.Report.Warn(lacks, box.Name, safefs.AbridgeList(missing), err, note)
	}
	return nil
}

// notedPackages returns the valid names, and an error if there is anything else. The sandbox writes the note.
func notedPackages(home safefs.Folder) ([]string, error) {
	if !home.Exists(sudo.NoteFile) {
		return nil, nil
	}
	text, err := home.ReadFile(sudo.NoteFile, longestPackageNote)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	words := strings.Fields(strings.TrimPrefix(string(text), "\ufeff"))
	names := slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return config.Package(word).Validate() != nil || strings.ContainsAny(word, "=:")
	})
	if len(names) < len(words) {
		return names, errors.New("what is not a package's name was skipped")
	}
	return names, nil
}

// installMissing returns the names that are still missing, and why.
func installMissing(ctx context.Context, box *record.Sandbox, names []string) ([]string, error) {
	flag, reason := sudo.InstallFlag, errors.New("the package tool failed")
	if !box.Settings.WritableRoot {
		flag, reason = sudo.ListFlag, errors.New("its root is read-only")
	} else if box.Settings.Gateway.Mode == network.None || GatewayReady(ctx, box) != nil {
		flag, reason = sudo.ListFlag, errors.New("it reaches no registry")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, reinstallTimeout, fmt.Errorf("not done in %s", reinstallTimeout))
	defer cancel()
	client, lines := Guest(box), box.Host.Report.Lines("packages")
	output := &capture.Head{Limit: 2 * longestPackageNote}
	status, err := client.Run(ctx, guest.Command{
		Args: append([]string{record.GuestBin + "/" + sudo.Name, flag}, names...), Dir: "/",
		Stdout: output, Stderr: lines,
	})
	lines.Flush()
	if err = errors.Join(err, client.Close()); err != nil {
		return names, err
	} else if status.Code != 0 {
		return names, reason
	}
	missing := strings.Fields(string(output.Bytes()))
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(missing, name) }), reason
}
