package oci

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/net/http/httpproxy"
)

func (u User) variable(name string) string {
	return cmp.Or(u.Getenv(name), u.Getenv(strings.ToLower(name)))
}

func (u User) proxyFor(address *url.URL) (*url.URL, error) {
	if u.Anonymous {
		return nil, nil
	}
	return (&httpproxy.Config{
		HTTPProxy: u.variable("HTTP_PROXY"), HTTPSProxy: u.variable("HTTPS_PROXY"), NoProxy: u.variable("NO_PROXY"),
	}).ProxyFunc()(address)
}

// Proxied reports whether the user reaches the registry of an image through a proxy.
func (u User) Proxied(image string) bool {
	ref, err := name.ParseReference(image)
	if err != nil {
		return false
	}
	proxy, err := u.proxyFor(&url.URL{Scheme: "https", Host: ref.Context().RegistryStr()})
	return err == nil && proxy != nil
}

// ProxyArgs returns the arguments that give a build the proxy of the user's Docker config, or else that of their
// environment. A builder keeps these out of the image, unless the Dockerfile declares them: those get no password.
func (u User) ProxyArgs(network string, declared []string) map[string]string {
	args := map[string]string{}
	if network == "none" {
		return args
	}
	if file, err := u.dockerConfig(); err != nil {
		u.Report.Warn("the build goes without the proxy in your Docker config, if that has one: %v", err)
	} else {
		for name, value := range file.ParseProxyConfig(u.Getenv("DOCKER_HOST"), nil) {
			args[name] = *value
		}
	}
	if len(args) == 0 {
		args = u.reachableProxies(network)
	}
	for name, value := range args {
		if at := strings.LastIndexByte(value, '@'); at >= 0 && slices.Contains(declared, name) {
			scheme, _, _ := strings.Cut(withScheme(value), "://")
			args[name] = scheme + "://" + value[at+1:]
			u.Report.Warn("%s goes without its login, which the Dockerfile's ARG would store in the image", name)
		}
	}
	return args
}

// reachableProxies leaves out a proxy on the host's loopback, unless the build shares that.
func (u User) reachableProxies(network string) map[string]string {
	args := map[string]string{}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		value := u.variable(name)
		address, err := url.Parse(withScheme(value))
		if name != "NO_PROXY" && err == nil && isLoopback(address.Hostname()) && network != "host" {
			u.Report.Note("a build can't reach the proxy at %s, unless build.network is host", address.Host)
			continue
		}
		args[name], args[strings.ToLower(name)] = value, value
	}
	maps.DeleteFunc(args, func(_, value string) bool { return value == "" })
	return args
}

func withScheme(proxy string) string {
	if strings.Contains(proxy, "://") {
		return proxy
	}
	return "http://" + proxy
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
