package plan

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/internal/toolchain/versions"
	"foundry/templates"
)

// javaTrustFile has the CA bundle in the form that the JVM reads.
const javaTrustFile = "ca-bundle.jks"

// packageToolEnv returns the variables without which Java, Ruby and node-gyp would fail in a sandbox.
// They keep what the image has set.
func packageToolEnv(box *record.Sandbox, facts image.Facts) map[string]string {
	// Of two values for a property, the last counts.
	java := "-Djavax.net.ssl.trustStore=" + record.GuestEtc + "/" + javaTrustFile + " " + facts.JavaOptions
	env := map[string]string{"JAVA_TOOL_OPTIONS": strings.TrimSpace(java), "GEM_HOME": templates.GemHome}
	if facts.GemHome != "" {
		// A last colon stands for Ruby's own folders.
		env["GEM_PATH"] = facts.GemHome + ":" + facts.GemPath
	}
	if node := nodeInUse(box, facts); node.Prefix != "" {
		env["npm_package_config_node_gyp_nodedir"] = node.Prefix
		// The node-gyp of older releases knows only this name, of which later releases' npm warns.
		if versions.Compare(node.Version, "24") < 0 {
			env["npm_config_nodedir"] = node.Prefix
		}
	}
	return env
}

func nodeInUse(box *record.Sandbox, facts image.Facts) image.Node {
	for _, tool := range toolchain.OnPath(box.Settings.Tools) {
		if tool.Source == toolchain.FromConda && tool.Package == "nodejs" {
			return image.Node{Prefix: tool.Prefix(), Version: tool.Version}
		}
	}
	return facts.Node
}

// javaTrustStore converts a bundle of certificates. Without it, a JVM would trust neither
// the hosts whose TLS the gateway opens, nor a company's CA.
func javaTrustStore(bundle []byte) ([]byte, error) {
	store, count := keystore.New(keystore.WithOrderedAliases()), 0
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		count++
		err := store.SetTrustedCertificateEntry(strconv.Itoa(count), keystore.TrustedCertificateEntry{
			CreationTime: time.Unix(0, 0), Certificate: keystore.Certificate{Type: "X.509", Content: block.Bytes},
		})
		if err != nil {
			return nil, fmt.Errorf("write Java's trust store: %w", err)
		}
	}
	var file bytes.Buffer
	// It holds nothing secret, and every JDK's own store has this password.
	err := store.Store(&file, []byte("changeit"))
	return file.Bytes(), err
}
