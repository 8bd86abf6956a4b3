//go:build acceptance

package acceptance

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

func TestRunLetsTheRealCodexRunAShellCommand(t *testing.T) {
	needsEngine(t)
	w, codex := newCloneWorld(t), realAgents[1]
	w.serveModels(func(_ context.Context, request string) modelReply {
		if !strings.Contains(request, codex.shellTool) || strings.Contains(request, "call_1") {
			return modelReply{text: "All done."}
		}
		input := fmt.Sprintf(`{%q:"echo ran >made"}`, codex.commandField)
		return modelReply{tool: codex.shellTool, call: "call_1", input: input}
	})
	w.setenv("OPENAI_API_KEY", "the-real-key-of-this-test")
	w.write("home/.codex/AGENTS.md", "Prefer tabs.")
	w.asOrdinaryUser()
	w.installInHome(codex.name)
	w.wantExit(w.try("run", "--", "codex", "exec", "work"), 0, "All done.")
	w.equal("what the command wrote", w.readFile("home/clone/made"), "ran\n")
}
