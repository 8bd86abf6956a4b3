package credentials

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/state"
)

// LoginNames are what a user can log in to. If two logins fill one variable, the first counts.
var LoginNames = []string{"claude", "codex", "gemini", "opencode", "github"}

// Login is where `foundry login` keeps one key: the path of a file in the foundry home. The file says which variable
// the key is for, so that nobody who has no login asks the keyring. It holds the key only if the keyring couldn't.
type Login string

// LoginOf returns the login with one of LoginNames, which may not exist.
func LoginOf(home state.Home, name string) Login { return Login(home.Path("logins", name+".json")) }

// Name is one of LoginNames.
func (l Login) Name() string { return strings.TrimSuffix(filepath.Base(string(l)), ".json") }

const loginVersion = 1

type loginFile struct {
	Version int    `json:"version"`
	Env     string `json:"env"`
	// Account names the entry in the keyring. Without one, Key is set.
	Account string `json:"keyring_account,omitempty"`
	Key     string `json:"key,omitempty"`
}

// file is zero if there is no such login.
func (l Login) file() (loginFile, error) {
	file, err := state.ReadJSONOr(string(l), loginVersion, loginFile{})
	if fault.CodeOf(err) == state.CodeDamaged {
		// The parser's message could quote a part of the key.
		err = fault.New(state.CodeDamaged, "%s is damaged", l).
			Hint("`foundry login %s` replaces it, and with --remove deletes it", l.Name())
	}
	return file, err
}

// fileToReplace takes a damaged file for none.
func (l Login) fileToReplace() (loginFile, error) {
	file, err := l.file()
	if fault.CodeOf(err) == state.CodeDamaged {
		return loginFile{}, nil
	}
	return file, err
}

// keyShapes tell a key's variable by how the key begins. The first that fits counts.
var keyShapes = []struct {
	prefixes []string
	variable string
	logins   []string // that take it
}{
	{[]string{"sk-ant-oat"}, "CLAUDE_CODE_OAUTH_TOKEN", []string{"claude"}},
	{[]string{"sk-ant-api"}, "ANTHROPIC_API_KEY", []string{"claude", "opencode"}},
	{[]string{"sk-proj-", "sk-svcacct-"}, "OPENAI_API_KEY", []string{"codex", "opencode"}},
	{[]string{"AIza"}, "GEMINI_API_KEY", []string{"gemini", "opencode"}},
	{[]string{"ghp_", "gho_", "ghu_", "ghs_", "github_pat_"}, "GH_TOKEN", []string{"github"}},
}

// variableFor says which variable a key belongs in. It refuses another provider's key, which would be sent to a
// provider that it isn't from. OpenCode serves many, so it takes only a key whose shape leaves no doubt.
func (l Login) variableFor(key string) (string, error) {
	name := l.Name()
	for _, shape := range keyShapes {
		if !slices.ContainsFunc(shape.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			continue
		} else if slices.Contains(shape.logins, name) {
			return shape.variable, nil
		}
		return "", fault.New(fault.Credential, "that is a value for %s, which %s can't use", shape.variable, name).
			Hint("`foundry login %s` takes it", shape.logins[0])
	}
	switch {
	case name == "claude":
		return "", fault.New(fault.Credential, "that is neither a token of Claude Code's nor an Anthropic API key").
			Hint("they begin with sk-ant-oat and sk-ant-api")
	case strings.HasPrefix(key, "sk-ant-"):
		return "", fault.New(fault.Credential, "that is a key of Anthropic's, which %s can't use", name).
			Hint("copy it again")
	case name == "codex":
		return "OPENAI_API_KEY", nil
	case name == "gemini":
		return "GEMINI_API_KEY", nil
	case name == "github":
		return "GH_TOKEN", nil
	}
	return "", fault.New(fault.Credential, "that is not recognisably an API key of Anthropic, OpenAI or Google").
		Hint("OpenCode also uses the keys of `foundry login codex` and `foundry login gemini`; " +
			"list any other provider's under `credentials` in your config")
}

// SavedLogin is what Save has done.
type SavedLogin struct {
	// Env is the variable that the key is for, and Replaced that of the login's earlier key, or "".
	Env, Replaced string
	// NoKeyring, if set, is why the key is in the login's file.
	NoKeyring error
	// Leftover, if set, says that an earlier key is still in the keyring.
	Leftover error
}

// Save keeps a key in the system's keyring, or else in the login's file. The home must exist.
func (l Login) Save(ctx context.Context, key Secret) (saved SavedLogin, err error) {
	value := key.Reveal()
	notASCII := func(c rune) bool { return c <= ' ' || c > '~' }
	if len(value) < minSecretLength || len(value) > MaxSecretLength || strings.ContainsFunc(value, notASCII) {
		const shape = "that is not a key, which is one word of %d to %d ASCII characters"
		return saved, fault.New(fault.Credential, shape, minSecretLength, MaxSecretLength).Hint("copy it again")
	}
	if saved.Env, err = l.variableFor(value); err != nil {
		return saved, err
	}
	earlier, err := l.fileToReplace()
	if err != nil {
		return saved, err
	}
	if err := os.MkdirAll(filepath.Dir(string(l)), 0o700); err != nil {
		return saved, err
	}
	// With the variable in the account, no kill between the two writes can pass a key off as another provider's.
	file := loginFile{Version: loginVersion, Env: saved.Env, Account: fmt.Sprintf("%s of %s", saved.Env, l)}
	if saved.NoKeyring = keyringSet(ctx, file.Account, key); saved.NoKeyring != nil {
		if ctx.Err() != nil {
			return saved, context.Cause(ctx)
		}
		file.Account, file.Key = "", value
	}
	if err := state.WriteJSON(string(l), file); err != nil {
		return saved, err
	}
	if saved.Replaced = earlier.Env; earlier.Account != "" && earlier.Account != file.Account {
		saved.Leftover = keyringDelete(ctx, earlier.Account)
	}
	return saved, nil
}

// Remove forgets the key, and reports whether there was one. The login goes even if the keyring fails, or it would
// keep sandboxes from being made.
func (l Login) Remove(ctx context.Context) (existed bool, err error) {
	file, err := l.fileToReplace()
	if err != nil {
		return false, err
	}
	var leftover error
	if file.Account != "" {
		if leftover = keyringDelete(ctx, file.Account); leftover != nil && ctx.Err() != nil {
			return true, context.Cause(ctx)
		}
	}
	if err := os.Remove(string(l)); err != nil {
		return false, fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), err)
	}
	if leftover != nil {
		return true, fault.New(fault.Credential, "the login is forgotten, but %w", leftover).
			Hint("delete that entry with your keyring's own program")
	}
	return true, nil
}

// text returns the key, if that is still one for variable.
func (l Login) text(ctx context.Context, variable string) (string, error) {
	switch file, err := l.file(); {
	case err != nil:
		return "", err
	case file.Env == "":
		return "", fmt.Errorf("the login for %s has been removed", l.Name())
	case file.Env != variable:
		return "", fmt.Errorf("the login for %s now holds %s", l.Name(), file.Env)
	case file.Account == "":
		return file.Key, nil
	default:
		key, err := keyringGet(ctx, file.Account)
		if err != nil {
			return "", fmt.Errorf("read the login for %s from the keyring: %w", l.Name(), err)
		}
		return key, nil
	}
}

// storedLogins returns the home's logins by their variables. It reads no keyring.
func storedLogins(home state.Home) (map[string]Login, error) {
	logins := map[string]Login{}
	for _, name := range slices.Backward(LoginNames) {
		login := LoginOf(home, name)
		if file, err := login.file(); err != nil {
			return nil, err
		} else if file.Env != "" {
			logins[file.Env] = login
		}
	}
	return logins, nil
}

// Conflict says why a sandbox with these grants would not use the login's key for env as its user expects, or is "".
func (l Login) Conflict(env string, grants []Grant) string {
	fills := func(env string) int { return slices.IndexFunc(grants, func(g Grant) bool { return g.Env == env }) }
	if at := fills(env); at < 0 || grants[at].From.Login != l {
		provider := builtins[slices.IndexFunc(builtins, func(b builtin) bool { return b.env == env })].provider
		if at = slices.IndexFunc(grants, func(g Grant) bool { return g.Provider == provider }); at < 0 {
			return "your config keeps this login from new sandboxes"
		}
		return fmt.Sprintf("%s comes first, so new sandboxes don't get this login while that is set", grants[at].From)
	}
	if fills("ANTHROPIC_API_KEY") >= 0 && fills("CLAUDE_CODE_OAUTH_TOKEN") >= 0 &&
		slices.Contains([]string{"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"}, env) {
		return "Claude Code will use the Anthropic API key that is stored for opencode, and not your subscription"
	}
	return ""
}
