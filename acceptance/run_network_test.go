//go:build acceptance

package acceptance

import (
	"os"
	"strings"
	"testing"
)

func TestRunLetsAProjectChooseItsRegistry(t *testing.T) {
	w := newRunWorld(t)
	w.setenv("PATH", os.Getenv("PATH"))
	w.write("home/.npmrc", "registry=https://own.test/")
	w.contains("the user's registry", w.runConfined("npm config get registry").stdout, "https://own.test")
	w.write("home/app/.npmrc", "registry=https://project.test/")
	w.equal("the project's registry", w.runConfined("npm config get registry").stdout, "https://project.test/\n")
}

func TestRunTrustsNodesFurtherCertificates(t *testing.T) {
	w := newRunWorld(t)
	// A bundle takes any block that is called a certificate.
	extra := w.write("extra.pem", "-----BEGIN CERTIFICATE-----\nZnVydGhlcg==\n-----END CERTIFICATE-----\n")
	for _, file := range []string{"", extra, w.path("missing.pem")} {
		r := w.with("NODE_EXTRA_CA_CERTS", file).runConfined(`cat "$SSL_CERT_FILE"`)
		if r.code != 0 || strings.Contains(r.stdout, "ZnVydGhlcg==") != (file == extra) {
			t.Errorf("with %q: exit code %d, %s", file, r.code, r.stderr)
		}
	}
}
