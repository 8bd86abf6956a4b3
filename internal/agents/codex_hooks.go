package agents

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// hooks adapts a file's hooks. Codex runs only those that the user has reviewed, and knows each by its place and hash.
func (l codexLayers) hooks(file sourceFile, name string) document {
	adapted, kept := l.renderer.hooks(object(file.doc["hooks"]), l.own, file.path)
	for _, hook := range kept {
		reviewed := object(l.hostTrust[hookKey(file.path, hook.was)])
		if reviewed == nil {
			reviewed = object(l.hostTrust[hookKey(realPath(file.path), hook.was)])
		}
		state := withKeys(document{}, reviewed, "enabled", "trusted_hash")
		before, unknown := hookHash(hook, hook.before)
		after, err := hookHash(hook, hook.after)
		if errors.Join(unknown, err) == nil && state["trusted_hash"] == before {
			state["trusted_hash"] = after
		}
		setUnlessEmpty(l.trust, hookKey(l.inGuestHome(path.Join(l.own.name, name)), hook.is), state)
	}
	return adapted
}

func snakeCase(event string) string {
	return strings.ToLower(regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(event, "${1}_$2"))
}

func hookKey(file string, at hookPlace) string {
	return fmt.Sprintf("%s:%s:%d:%d", file, snakeCase(at.event), at.group, at.handler)
}

// hookHash is Codex's own. Where it differs, a hook that was changed for the sandbox waits for the user's review again.
func hookHash(hook keptHook, entry document) (string, error) {
	const defaultTimeout = 600
	handler := document{"async": false, "timeout": defaultTimeout}
	maps.Copy(handler, entry)
	identity := document{"event_name": snakeCase(hook.was.event), "hooks": []any{handler}}
	if hook.matcher != nil && !slices.Contains([]string{"Interrupt", "Stop", "UserPromptSubmit"}, hook.was.event) {
		identity["matcher"] = hook.matcher
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(identity)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(out.Bytes()))), err
}
