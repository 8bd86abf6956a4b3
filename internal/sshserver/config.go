package sshserver

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"foundry/internal/fault"
	"foundry/internal/hostprogram"
	"foundry/state"
)

const (
	// Suffix makes a host's name of a sandbox's.
	Suffix = ".foundry"
	// ProxyArgument makes foundry serve ssh for the host named next. Users' settings hold it, so it can't change.
	ProxyArgument = "ssh-proxy"
	// CodeNotSetUp is the code for an ssh whose settings don't lead to a sandbox.
	CodeNotSetUp fault.Code = "ssh_not_set_up"
)

// Paths are what the settings must name, since an editor starts ssh without the variables of the user's shell.
type Paths struct {
	Program string
	Home    state.Home
	// ConfigHome is XDG_CONFIG_HOME, which leads to the rules for commands.
	ConfigHome string
}

// An older ssh hands any host's name to the shell, and a repository can choose one in a submodule's URL. Only a quote
// would get out of '%h'. The first line is empty, in case the file that this is added to lacks its last newline.
const stanza = `
# foundry's sandboxes, as NAME%[1]s. Made by: foundry ssh-config
Host *%[1]s "!*'*"
    ProxyCommand env %[2]s %[3]s %[4]s %[5]s '%%h'
    UserKnownHostsFile "%[6]s"
    StrictHostKeyChecking yes
    ForwardAgent no
    ForwardX11 no
`

// Config returns the lines for ~/.ssh/config.
func Config(p Paths) (string, error) {
	for _, path := range []string{p.Program, string(p.Home), p.ConfigHome} {
		if strings.ContainsFunc(path, unicode.IsControl) || strings.Contains(path, "${") {
			return "", fault.New(fault.Config, "ssh's settings can't hold the path %q", path).
				Hint("use a folder without control characters and ${")
		}
	}
	if strings.Contains(p.Program, "=") {
		return "", fault.New(fault.Config, "env would take the path %q for a variable", p.Program).
			Hint("install foundry in a folder without =")
	}
	knownHosts := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(p.Home.Path(keyFolder, knownHostsFile))
	return fmt.Sprintf(stanza, Suffix, homeWord(p.Home), "XDG_CONFIG_HOME="+quote(p.ConfigHome), quote(p.Program),
		ProxyArgument, knownHosts), nil
}

func homeWord(home state.Home) string { return "FOUNDRY_HOME=" + quote(string(home)) }

// quote makes a path one word of a ProxyCommand, which ssh expands and then gives to the user's shell. fish, and ssh's
// check of the line, take a backslash for an escape even between single quotes.
func quote(path string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, "%", "%%").Replace(path) + "'"
}

// CheckSetUp asks the user's ssh whether its settings lead to the sandbox of that name in this home.
func CheckSetUp(ctx context.Context, home state.Home, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	output, err := hostprogram.Run(ctx, os.Environ(), nil, "ssh", "-G", name+Suffix)
	if err != nil {
		return fault.New(CodeNotSetUp, "can't read ssh's settings: %w", err).Hint("try `ssh -G %s%s`", name, Suffix)
	}
	for line := range strings.Lines(string(output.Stdout)) {
		if strings.HasPrefix(line, "proxycommand ") && strings.Contains(line, " "+homeWord(home)+" ") {
			return nil
		}
	}
	return fault.New(CodeNotSetUp, "ssh's settings don't lead to %s%s in %s", name, Suffix, home).
		Hint("run `foundry ssh-config >>~/.ssh/config`; of two blocks that match a host, ssh takes the first")
}
