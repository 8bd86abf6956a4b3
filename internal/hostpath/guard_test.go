package hostpath

import (
	"os"
	"syscall"
	"testing"

	"foundry/internal/fault"
	"foundry/state"
)

func TestGuard(t *testing.T) {
	dir := tree(t, "me/.ssh/id", "me/.sshfs/", "me/.netrc", "me/.config/gh/hosts.yml", "me/.config/nvim/",
		"me/.claude/CLAUDE.md", "me/.kube -> ../dots/kube", "dots/kube/config", "dots/aws/keys", "dots/vim/",
		"me/.aws/credentials -> ../../dots/aws/keys", "xdg/foundry/", "k1", "k2", "store/worktrees/x/", "engine/",
		"agent/", "vault/key", "innocent -> me/.ssh", "project/")
	must(t, syscall.Mkfifo(dir+"/pipe", 0o600), os.Link(dir+"/me/.netrc", dir+"/hard"))
	env := map[string]string{
		"HOME": dir + "/me", "XDG_CONFIG_HOME": dir + "/xdg", "KUBECONFIG": dir + "/k1:" + dir + "/k2",
		"SSH_AUTH_SOCK": dir + "/agent/sock",
	}
	guard, err := NewGuard(func(name string) string { return env[name] }, InUse{
		Home: state.Home(dir + "/store"), DockerEndpoint: "unix://" + dir + "/engine/docker.sock",
		CredentialFiles: []string{dir + "/vault/key"},
	})
	must(t, err)
	for source, want := range map[string]string{
		"project": "", "me/.sshfs": "", "me/.config/nvim": "", "me/.claude/CLAUDE.md": "", "dots/vim": "",
		"me/.ssh": "ssh keys", "me/.ssh/id": "ssh keys", "me": "would expose", "innocent": "ssh keys",
		"innocent/id": "ssh keys", "me/.config/gh": "GitHub", "me/.claude": "Claude Code",
		"dots/kube/config": "Kubernetes", "dots/aws": "AWS", "k2": "Kubernetes", "xdg/foundry": "foundry's config",
		"store/worktrees/x": "foundry's home", "engine": "Docker socket", "agent": "ssh agent",
		"vault": "in your config", "hard": "netrc", "pipe": "named pipe",
	} {
		err := guard.Check(dir + "/" + source)
		expect(t, source, err, want)
		if want != "" && (fault.CodeOf(err) != CodeDangerous || fault.HintOf(err) != dangerousHint) {
			t.Errorf("%s: code %s, hint %q", source, fault.CodeOf(err), fault.HintOf(err))
		}
	}
	for _, source := range []string{"/", "/var", "/var/run", "/dev", "/dev/null"} {
		expect(t, source, guard.Check(source), "would expose")
	}
}
