package plan

import (
	"bytes"
	"encoding/pem"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"foundry/credentials"
	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/network/gateway"
)

func TestRubyAndNodeKeepWhatTheImageSets(t *testing.T) {
	env := packageToolEnv(&record.Sandbox{}, image.Facts{
		GemHome: "/usr/local/bundle", Node: image.Node{Prefix: "/opt/node", Version: "24"},
	})
	for name, want := range map[string]string{
		"GEM_HOME": "/home/dev/.gem", "GEM_PATH": "/usr/local/bundle:",
		"npm_package_config_node_gyp_nodedir": "/opt/node", "npm_config_nodedir": "",
	} {
		if env[name] != want {
			t.Errorf("%s is %q, want %q", name, env[name], want)
		}
	}
}

func TestEveryJVMIsToldOfTheTrustStoreOnlyForAUsersOwnCAOrCredential(t *testing.T) {
	const store = "-Djavax.net.ssl.trustStore=/foundry/etc/ca-bundle.jks"
	facts := image.Facts{JavaOptions: map[string]string{"JAVA_TOOL_OPTIONS": "-Xmx1g", "GRADLE_OPTS": "-Xmx2g"}}
	for _, c := range []struct {
		gateway gateway.Settings
		want    string
	}{
		{gateway.Settings{Grants: []credentials.Grant{{Provider: credentials.GitHub}}}, ""},
		{gateway.Settings{HostEnv: []gateway.HostVariable{{Name: "HTTPS_PROXY"}}}, ""},
		{gateway.Settings{Grants: []credentials.Grant{{}}}, store + " -Xmx1g"},
		{gateway.Settings{HostEnv: []gateway.HostVariable{{Name: "SSL_CERT_FILE"}}}, store + " -Xmx1g"},
	} {
		s := record.Settings{Gateway: c.gateway, Env: map[string]string{"GRADLE_OPTS": "-Xmx3g"}}
		env := javaVariables(s, facts)
		if env["JAVA_TOOL_OPTIONS"] != c.want || env["MAVEN_OPTS"] != store || env["GRADLE_OPTS"] != store+" -Xmx3g" {
			t.Errorf("with %+v, got %q", c.gateway, env)
		}
		s.Env["JAVA_TOOL_OPTIONS"] = ""
		if value, set := javaVariables(s, facts)["JAVA_TOOL_OPTIONS"]; set {
			t.Errorf("an empty variable became %q", value)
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
