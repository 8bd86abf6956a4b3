package gatewayd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/network/gateway"
)

const agentVariable = "SSH_AUTH_SOCK"

// The host's variables that say how a gateway, and the git that it runs, reach the outside.
var (
	proxyVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}
	pathVariables  = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", agentVariable}
	hostVariables  = slices.Concat(proxyVariables, pathVariables, []string{"NO_PROXY", "no_proxy", "SSL_CERT_DIR"})
)

// proxyLogin matches a user and password even where they keep the URL from being parsed.
var proxyLogin = regexp.MustCompile(`(?s)^(\w+://)?.*@`)

func withoutLogin(proxy string) string { return proxyLogin.ReplaceAllString(proxy, "$1") }

// RecordHostEnv returns the value for Settings.HostEnv. It is never nil.
func RecordHostEnv(getenv func(string) string) (recorded []gateway.HostVariable, err error) {
	recorded = []gateway.HostVariable{}
	for _, name := range hostVariables {
		variable := gateway.HostVariable{Name: name, Value: getenv(name)}
		switch {
		case variable.Value == "":
			continue
		case slices.Contains(proxyVariables, name):
			variable.Value = withoutLogin(variable.Value)
			variable.Login = variable.Value != getenv(name)
		case slices.Contains(pathVariables, name):
			if variable.Value, err = filepath.Abs(variable.Value); err != nil {
				return nil, err
			}
		}
		recorded = append(recorded, variable)
	}
	return recorded, nil
}

// RenewHostEnv returns s.HostEnv with the variables that getenv has, and names those that this changes.
// One that getenv lacks stays, so that a bare environment such as cron's takes no proxy away.
func RenewHostEnv(s Settings, getenv func(string) string) (all []gateway.HostVariable, changed []string, err error) {
	if s.HostEnv == nil {
		return nil, nil, nil
	}
	all, err = RecordHostEnv(getenv)
	for _, variable := range all {
		if !slices.Contains(s.HostEnv, variable) && (variable.Name != agentVariable || s.SSHAgent) {
			changed = append(changed, variable.Name)
		}
	}
	for _, old := range s.HostEnv {
		if getenv(strings.ToUpper(old.Name)) == "" && getenv(strings.ToLower(old.Name)) == "" {
			all = append(all, old)
		}
	}
	return all, changed, err
}

// HostGetenv returns a gateway's environment: the caller's, but with the recorded variables.
// A proxy lacks its login if CheckProxyLogins fails, and a path that is gone is left out.
func HostGetenv(s Settings, caller func(string) string) func(string) string {
	return func(name string) string {
		if s.HostEnv == nil || !slices.Contains(hostVariables, name) {
			return caller(name)
		}
		at := slices.IndexFunc(s.HostEnv, func(v gateway.HostVariable) bool { return v.Name == name })
		switch {
		case at >= 0 && s.HostEnv[at].Login:
			proxy, _ := withLogin(s.HostEnv[at], caller)
			return proxy
		case at >= 0 && !isGone(s.HostEnv[at]):
			return s.HostEnv[at].Value
		case name == agentVariable && !s.SSHAgent:
			// Each login session has another agent, and here it serves only the user's own git.
			return caller(name)
		}
		return ""
	}
}

// withLogin takes the login from a variable of the caller's that names the same proxy, its namesake first.
func withLogin(proxy gateway.HostVariable, caller func(string) string) (url string, found bool) {
	for _, name := range append([]string{proxy.Name}, proxyVariables...) {
		if url := caller(name); url != proxy.Value && withoutLogin(url) == proxy.Value {
			return url, true
		}
	}
	return proxy.Value, false
}

// CheckProxyLogins fails as a missing credential does, if the caller lacks the login of a recorded proxy.
func CheckProxyLogins(s Settings, caller func(string) string) error {
	if getenv := HostGetenv(s, caller); getenv("NO_PROXY") == "*" {
		return nil
	}
	for _, proxy := range s.HostEnv {
		if _, found := withLogin(proxy, caller); proxy.Login && !found {
			name := proxy.Name
			return fault.New(fault.Credential, "the login for the proxy %s is missing from %s", proxy.Value, name).
				Hint("foundry stores no password: export %s with it, then try again", name)
		}
	}
	return nil
}

// GonePaths returns the recorded variables whose file is gone, and that the gateway has to do without.
func GonePaths(s Settings) []gateway.HostVariable {
	return slices.DeleteFunc(slices.Clone(s.HostEnv), func(v gateway.HostVariable) bool {
		return !isGone(v) || v.Name == agentVariable && !s.SSHAgent
	})
}

func isGone(variable gateway.HostVariable) bool {
	if !slices.Contains(pathVariables, variable.Name) {
		return false
	}
	_, err := os.Stat(variable.Value)
	return errors.Is(err, fs.ErrNotExist)
}

// hostEnviron is this process's environment as HostGetenv gives it.
func hostEnviron(s Settings) []string {
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(hostVariables, name)
	})
	getenv := HostGetenv(s, os.Getenv)
	for _, name := range hostVariables {
		if value := getenv(name); value != "" {
			environ = append(environ, name+"="+value)
		}
	}
	return environ
}
