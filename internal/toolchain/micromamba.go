package toolchain

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"foundry/internal/safefs"
	"foundry/network"
	"foundry/state"
)

const (
	micromambaVersion = "2.9.0"
	guestMicromamba   = "/foundry/micromamba"
)

// platform is a CPU as conda knows it.
type platform struct {
	subdir string
	// compiler begins the names of conda's compilers.
	compiler string
	// micromamba is the SHA-256 of that package.
	micromamba string
}

var platforms = map[string]platform{
	"amd64": {
		"linux-64", "x86_64-conda-linux-gnu-",
		"8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
	},
	"arm64": {
		"linux-aarch64", "aarch64-conda-linux-gnu-",
		"e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f",
	},
}

// publicMirror serves conda-forge to those whose settings name no server. It sends clients on to its subdomains.
const publicMirror = "prefix.dev"

// channel is conda-forge on one server.
type channel struct {
	platform
	url   string
	allow []network.Rule
}

func (s *Store) channel(ctx context.Context) (c channel, err error) {
	var known bool
	if c.platform, known = platforms[s.Arch]; !known {
		return c, fmt.Errorf("foundry has no installer for the CPU %s", s.Arch)
	}
	all, err := s.Installer.Registries(ctx, nil)
	if err != nil {
		return c, err
	}
	server, host := "https://"+publicMirror, publicMirror
	if alias, found := firstOf(all, "conda"); found {
		server, host = strings.TrimSuffix(alias.URL, "/"), alias.Rule
	}
	// A company's mirror is often named among the channels instead.
	for _, own := range slices.Backward(all) {
		base, isForge := strings.CutSuffix(strings.TrimSuffix(own.URL, "/"), "/conda-forge")
		if isForge && own.Kind == "conda-channel" {
			server, host = base, own.Rule
		}
	}
	hosts := []string{host}
	if strings.HasSuffix("."+host, "."+publicMirror) {
		hosts = []string{publicMirror, "*." + publicMirror}
	}
	c.url = server + "/conda-forge"
	c.allow, err = rulesFor(hosts...)
	return c, err
}

// micromamba returns the mount of that program, which it downloads the first time.
func (s *Store) micromamba(ctx context.Context, c channel) (Mount, error) {
	file := s.work("micromamba-" + micromambaVersion)
	err := state.WithLock(ctx, s.Home.Lock("tool-installer", s.Arch), nil, func() error {
		if safefs.Exists(file) {
			return nil
		}
		var archive []byte
		err := s.Installer.Run(ctx, Job{Allow: c.allow}, func(ctx context.Context, in Session) (err error) {
			archive, err = download(ctx, in.Web, c.url+"/"+c.subdir+"/micromamba-"+micromambaVersion+"-0.tar.bz2")
			return err
		})
		if err != nil {
			return err
		}
		program, err := unpackMicromamba(archive, c.micromamba)
		if err != nil {
			return err
		}
		return state.WriteFile(file, program, 0o755)
	})
	if err != nil && !errors.Is(err, ErrOffline) {
		err = fmt.Errorf("get the installer, micromamba %s, from %s: %w", micromambaVersion, c.url, err)
	}
	return Mount{Source: file, Target: guestMicromamba, ReadOnly: true, File: true}, err
}

func download(ctx context.Context, web *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "foundry")
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %.100q", response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxAnswer))
}

func unpackMicromamba(archive []byte, digest string) ([]byte, error) {
	if got := fmt.Sprintf("%x", sha256.Sum256(archive)); got != digest {
		return nil, fmt.Errorf("its SHA-256 is %s, and should be %s", got, digest)
	}
	files := tar.NewReader(bzip2.NewReader(bytes.NewReader(archive)))
	for {
		if header, err := files.Next(); err != nil {
			return nil, err
		} else if header.Name == "bin/micromamba" {
			return io.ReadAll(files)
		}
	}
}
