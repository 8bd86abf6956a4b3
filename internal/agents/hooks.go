package agents

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// hookPlace says which hook of an event a settings file has, counted from zero.
type hookPlace struct {
	event          string
	group, handler int
}

// keptHook is a hook that comes along: where it was and is, and its entry before and after.
type keptHook struct {
	was, is       hookPlace
	matcher       any
	before, after document
}

// hooks returns those of a settings file's hooks that can run in the sandbox. Claude Code, Codex and Gemini CLI all
// list groups of them under each event.
func (r *renderer) hooks(events document, own agentFolder, file string) (adapted document, kept []keptHook) {
	adapted = document{}
	if len(events) > 0 && !r.hookFolders[own] {
		r.hookFolders[own] = true
		r.copyFromHost(own.host, own.name, scripts, "hooks")
	}
	for _, event := range sortedKeys(events) {
		var groups []any
		for g, group := range documents(events[event]) {
			var handlers []any
			for h, before := range documents(group["hooks"]) {
				if r.Secrets.InText(event + " " + fmt.Sprint(group["matcher"])) {
					r.skip("a hook in "+file, errSecret)
				} else if after, ok := r.hook(before, own, fmt.Sprintf("a %s hook in %s", event, file)); ok {
					is := hookPlace{event, len(groups), len(handlers)}
					kept = append(kept, keptHook{hookPlace{event, g, h}, is, group["matcher"], before, after})
					handlers = append(handlers, after)
				}
			}
			if len(handlers) > 0 {
				groups = append(groups, withKeys(document{"hooks": handlers}, group, "matcher", "sequential"))
			}
		}
		if len(groups) > 0 {
			adapted[event] = groups
		}
	}
	return adapted, kept
}

// hook adapts one hook, or the status line, which has the same form. It names one that it has to leave out.
func (r *renderer) hook(before document, own agentFolder, what string) (after document, ok bool) {
	c := &command{renderer: r, own: own, bringsScripts: true}
	after, err := c.hook(maps.Clone(before))
	if err != nil {
		r.skip(what, err)
		return nil, false
	}
	c.expect(what)
	r.checkURL(what, text(after["url"]))
	return after, true
}

func (c *command) hook(entry document) (document, error) {
	if entry == nil {
		return nil, errors.New("it is not an object")
	}
	for key, value := range entry {
		var err error
		strict := slices.Contains([]string{"url", "headers", "env", "input"}, key)
		if entry[key], err = c.clean(key, value, strict); err != nil || c.Secrets.InText(key) {
			return nil, errSecret
		}
	}
	line := text(entry["command"])
	if c.Secrets.InShellCommand(c.withoutPlaceholders(strings.Join(append(texts(entry["args"]), line), " "))) {
		return nil, errSecret
	}
	if _, direct := entry["args"]; direct || line == "" {
		return entry, c.entry(entry)
	}
	line, err := c.shell(line)
	if err == nil {
		entry["command"], err = tolerateMissing(line, c.programs)
	}
	return entry, err
}

// entry adapts the command and args of an entry. OpenCode has both in one list.
func (c *command) entry(entry document) error {
	if list := texts(entry["command"]); len(list) > 0 {
		words, err := c.words(list)
		entry["command"] = values(words)
		return err
	}
	program, args := text(entry["command"]), texts(entry["args"])
	if program == "" {
		return nil
	}
	words, err := c.words(append([]string{program}, args...))
	if err != nil {
		return err
	}
	if entry["command"] = words[0]; len(args) > 0 {
		entry["args"] = values(words[1:])
	}
	return nil
}
