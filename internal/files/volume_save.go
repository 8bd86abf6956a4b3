package files

import (
	"context"
	"errors"
	"fmt"
	"io"

	"foundry/internal/crashpoint"
	"foundry/internal/fileops"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
)

// mostSaved bounds the archive that a guest sends.
const mostSaved = 64 << 30

// Save implements Files. The archive begins with the host's records. An offline helper sends the rest, which is
// stored unopened.
func (v Volume) Save(ctx context.Context, to io.Writer, options SaveOptions) (m snapshot.Manifest, err error) {
	host := v.onHost()
	if m.Base = options.Base; m.Base != "" {
		if err := host.noteHostCommits(&m); err != nil {
			return m, err
		}
	}
	records := func(archive *safefs.Archive) error { return host.saveRecords(ctx, archive, options) }
	if options.LastSynced {
		err = safefs.WriteArchive(to, func(archive *safefs.Archive) error {
			return errors.Join(host.saveWithoutFiles(ctx, archive, &m), records(archive))
		})
		return m, err
	}
	w, err := workspace(ctx, v.Checkout, m.Base, "")
	if err != nil {
		return m, err
	}
	own := fileops.NewDigester()
	if err := safefs.BeginArchive(io.MultiWriter(to, own), records); err != nil {
		return m, err
	}
	m.HostPart = own.Digest().Length
	err = v.withHelper(func(helper Helper) error {
		return receiveArchive(ctx, helper, options.request(w, hostpath.GuestHome), to, &m)
	})
	if err != nil || options.SkipRecord == nil {
		return m, err
	}
	return m, crashpoint.At("destroy.archived")
}

// receiveArchive checks that all which the guest has written has arrived.
func receiveArchive(
	ctx context.Context, guest fileops.Guest, request fileops.SaveRequest, to io.Writer, m *snapshot.Manifest,
) error {
	const mostDropped = 21
	limit, got := int64(mostSaved), fileops.NewDigester()
	if request.Limit > 0 {
		limit = 2 * request.Limit // That counts only content.
	}
	sent, err := fileops.Save.Do(ctx, guest, request, fileops.Capped(io.MultiWriter(to, got), limit))
	if err != nil {
		return err
	}
	if arrived := got.Digest(); arrived != sent.Digest || arrived.Length == 0 {
		const damaged = "the archive was damaged on its way: %d bytes with the hash %.12q left, and %d with %.12q came"
		return fmt.Errorf(damaged, sent.Length, sent.SHA256, arrived.Length, arrived.SHA256)
	}
	m.Umask = snapshot.Umask(^sent.Umask)
	for _, name := range sent.Dropped[:min(len(sent.Dropped), mostDropped)] {
		m.Dropped = append(m.Dropped, fmt.Sprintf("%.4096s", name))
	}
	return nil
}
