package plan

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"foundry/credentials"
	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/network/gateway"
)

const (
	// javaTrustFile has the CA bundle in the form that the JVM reads.
	javaTrustFile  = "ca-bundle.jks"
	guestJavaTrust = record.GuestEtc + "/" + javaTrustFile
)

// javaVariables returns the variables that name Java's trust store, in front of the user's or the image's options.
// A JVM that finds JAVA_TOOL_OPTIONS says so on stderr, so that one is only for a user's own CA or credential.
func javaVariables(s record.Settings, facts image.Facts) map[string]string {
	names := []string{"MAVEN_OPTS", "GRADLE_OPTS"}
	isCA := func(v gateway.HostVariable) bool { return v.Name == "SSL_CERT_FILE" || v.Name == "NODE_EXTRA_CA_CERTS" }
	isOwn := func(grant credentials.Grant) bool { return grant.Provider == "" }
	if slices.ContainsFunc(s.Gateway.HostEnv, isCA) || slices.ContainsFunc(s.Gateway.Grants, isOwn) {
		names = append(names, "JAVA_TOOL_OPTIONS")
	}
	env := map[string]string{}
	for _, name := range names {
		options, stated := s.Env[name]
		if !stated {
			options = facts.JavaOptions[name]
		} else if options == "" {
			continue
		}
		// Of two values for a property, the last counts.
		env[name] = strings.TrimSpace("-Djavax.net.ssl.trustStore=" + guestJavaTrust + " " + options)
	}
	return env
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
