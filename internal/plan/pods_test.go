package plan

import (
	"archive/tar"
	"bytes"
	"fmt"
	"strings"
	"testing"

	"foundry/internal/backend"
)

func TestAPodGetsASingleFileAsAVolumeOfItsOwn(t *testing.T) {
	f := newFixture(t, nil)
	source := f.write("file", "text")
	file := func(target string) backend.Mount { return ownFile(backend.Facts{}, source, target) }
	c := withPodCopies(t.Context(), backend.Container{Mounts: []backend.Mount{
		file("/etc/passwd"), file("/foundry/relay"), file("/data/seed.sql"),
		volumeMount("box_data", "/data", writable), volumeMount("box_tools", "/foundry/tools", readOnly),
	}}, readOnly)
	var got []string
	for i, upload := range c.Uploads {
		var stream bytes.Buffer
		f.equal("the upload's failure", upload.Write(tar.NewWriter(&stream)), nil)
		mount := c.Mounts[2+i]
		line := fmt.Sprintf("%s file=%v read-only=%v:", mount.Target, mount.File, mount.ReadOnly)
		for archive := tar.NewReader(&stream); ; {
			header, err := archive.Next()
			if err != nil {
				break
			}
			line += fmt.Sprintf(" %q", header.Name)
		}
		got = append(got, line)
	}
	f.equal("the copies", strings.Join(got, "\n"), `/etc/passwd file=true read-only=true: ""
/foundry file=false read-only=true: "/" "relay" "tools"
/data/seed.sql file=true read-only=true: ""`)
}
