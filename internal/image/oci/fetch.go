package oci

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"foundry/credentials"
)

const (
	answerTimeout = 30 * time.Second
	fetchTimeout  = 5 * time.Minute
	imageTimeout  = 30 * time.Minute
	maxManifest   = 1 << 20
)

// secureTransport refuses plain HTTP, which the library would try for a private address, and a redirect may ask for.
type secureTransport struct{ *http.Transport }

func (t secureTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !isLoopback(request.URL.Hostname()) {
		return nil, fmt.Errorf("%s is not on this machine, so it has to be reached by https", request.URL.Host)
	}
	return t.Transport.RoundTrip(request)
}

func (u User) transport() (secureTransport, error) {
	roots, err := credentials.HostRoots(u.Getenv)
	return secureTransport{&http.Transport{
		Proxy:           func(request *http.Request) (*url.URL, error) { return u.proxyFor(request.URL) },
		DialContext:     (&net.Dialer{Timeout: answerTimeout}).DialContext,
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		// A digest is that of the bytes as they are stored.
		DisableCompression: true, TLSHandshakeTimeout: answerTimeout, ResponseHeaderTimeout: answerTimeout,
	}}, err
}

// withRegistry calls use with the options that reach the registry of ref, for as long as timeout.
func (u User) withRegistry(
	ctx context.Context, ref name.Reference, timeout time.Duration, use func(...remote.Option) error,
) error {
	transport, err := u.transport()
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	login, account := u.Login(ctx, ref.Name()), authn.Anonymous
	config := authn.AuthConfig{
		Username: login.Username, Password: login.Password.Reveal(),
		IdentityToken: login.IdentityToken.Reveal(), RegistryToken: login.RegistryToken.Reveal(),
	}
	if config != (authn.AuthConfig{}) {
		account = authn.FromConfig(config)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return use(remote.WithContext(ctx), remote.WithTransport(transport), remote.WithAuth(account))
}

// Manifest fetches a manifest. One that is named by its digest is checked against that.
func (u User) Manifest(ctx context.Context, ref name.Reference) (manifest []byte, err error) {
	err = u.withRegistry(ctx, ref, fetchTimeout, func(options ...remote.Option) error {
		found, err := remote.Get(ref, options...)
		if err != nil {
			return err
		}
		if manifest = found.Manifest; len(manifest) > maxManifest {
			return fmt.Errorf("its manifest is larger than %d MiB", maxManifest>>20)
		}
		return nil
	})
	return manifest, err
}

// Blob fetches a blob of at most limit bytes, and checks it against its digest.
func (u User) Blob(ctx context.Context, ref name.Digest, limit int64) (blob []byte, err error) {
	err = u.withRegistry(ctx, ref, fetchTimeout, func(options ...remote.Option) error {
		layer, err := remote.Layer(ref, options...)
		if err != nil {
			return err
		}
		content, err := layer.Compressed()
		if err != nil {
			return err
		}
		defer content.Close()
		blob, err = readAtMost(content, limit)
		return err
	})
	return blob, err
}

// Download fetches a file of at most limit bytes, with no login.
func (u User) Download(ctx context.Context, address string, limit int64) ([]byte, error) {
	transport, err := u.transport()
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: transport, Timeout: fetchTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answers %s", response.Status)
	}
	return readAtMost(response.Body, limit)
}

func readAtMost(from io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return data, err
}

// Save fetches an image that is named by a tag, and writes it as `docker save` would.
func (u User) Save(ctx context.Context, image, platform string, to io.Writer) error {
	tag, err := name.NewTag(image)
	if err != nil {
		return fmt.Errorf("only an image that is named by a tag can be fetched for the engine: %w", err)
	}
	wanted, err := v1.ParsePlatform(platform)
	if err != nil {
		return err
	}
	return u.withRegistry(ctx, tag, imageTimeout, func(options ...remote.Option) error {
		found, err := remote.Image(tag, append(options, remote.WithPlatform(*wanted))...)
		if err != nil {
			return err
		}
		return tarball.Write(tag, found, to)
	})
}
