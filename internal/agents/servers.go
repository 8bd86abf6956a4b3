package agents

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// servers returns the MCP servers of one of the user's files that a sandbox can have. Each is judged alone.
func (r *renderer) servers(all document, own agentFolder, file string) document {
	kept := document{}
	for _, name := range sortedKeys(all) {
		server, what := section(all, name), fmt.Sprintf("the MCP server %s in %s", name, file)
		if r.Secrets.InText(name) {
			r.skip("an MCP server in "+file, errSecret)
			continue
		}
		c, off := &command{renderer: r, own: own}, isOff(server)
		if err := c.server(name, server); err != nil {
			if !off {
				r.skip(what, err)
			}
			continue
		}
		if kept[name] = server; !off {
			c.expect(what)
			r.checkServer(what, server)
		}
	}
	return kept
}

func isOff(server document) bool { return server["enabled"] == false || server["disabled"] == true }

// server makes an entry into what the sandbox gets.
func (c *command) server(name string, server document) (err error) {
	if err := c.entry(server); err != nil {
		return err
	}
	if dir := text(server["cwd"]); dir != "" {
		if server["cwd"], err = c.argument(dir); err != nil {
			return err
		}
	}
	for _, key := range []string{"env", "environment"} {
		env, _ := server[key].(document)
		delete(env, "PATH") // It lists the host's folders.
		for _, variable := range sortedKeys(env) {
			if value, isText := env[variable].(string); isText {
				if env[variable], err = c.argument(value); err != nil {
					return err
				}
			}
		}
	}
	host := hostOf(server)
	_, err = c.clean("", server, true)
	if found, ok := errors.AsType[secretIn](err); ok {
		variable := string(found)
		if !regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`).MatchString(variable) {
			variable = variableFor(name, "TOKEN")
		}
		return fmt.Errorf("%w; export that as %s, and %s", err, variable, addCredential(variable, host))
	}
	return err
}

// variableFor makes up the name of a variable.
func variableFor(words ...string) string {
	return strings.ToUpper(regexp.MustCompile(`\W+`).ReplaceAllString(strings.Join(words, "_"), "_"))
}

func addCredential(variable, host string) string {
	return fmt.Sprintf("add {env: %s, hosts: [%s]} to `credentials`", variable, host)
}
