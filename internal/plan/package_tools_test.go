package plan

import (
	"bytes"
	"encoding/pem"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"foundry/internal/image"
	"foundry/internal/record"
)

func TestJavaAndRubyKeepWhatTheImageSets(t *testing.T) {
	env := packageToolEnv(&record.Sandbox{}, image.Facts{
		JavaOptions: "-Xmx1g", GemHome: "/usr/local/bundle", Node: image.Node{Prefix: "/opt/node", Version: "24"},
	})
	for name, want := range map[string]string{
		"JAVA_TOOL_OPTIONS": "-Djavax.net.ssl.trustStore=/foundry/etc/ca-bundle.jks -Xmx1g",
		"GEM_HOME":          "/home/dev/.gem", "GEM_PATH": "/usr/local/bundle:",
		"npm_package_config_node_gyp_nodedir": "/opt/node", "npm_config_nodedir": "",
	} {
		if env[name] != want {
			t.Errorf("%s is %q, want %q", name, env[name], want)
		}
	}
}

func TestJavasTrustStoreHasEveryCertificate(t *testing.T) {
	var bundle []byte
	for _, content := range []string{"first", "second"} {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(content)})...)
	}
	file, err := javaTrustStore(bundle)
	store := keystore.New()
	if err != nil || store.Load(bytes.NewReader(file), []byte("changeit")) != nil {
		t.Fatal("it can't be read back:", err)
	}
	last, err := store.GetTrustedCertificateEntry("2")
	if err != nil || len(store.Aliases()) != 2 || string(last.Certificate.Content) != "second" {
		t.Errorf("it holds %q: %v", store.Aliases(), err)
	}
}
