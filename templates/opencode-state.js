// foundry's plugin tells `foundry list` what OpenCode is doing. It gives foundry's hook the events of other agents.
import { spawn } from "node:child_process"

export const FoundryState = async () => {
  // One at a time, so that they arrive in order. A hook that fails costs only the report.
  let queue = Promise.resolve()
  const report = (hook_event_name, fields) => {
    queue = queue.then(() => new Promise((done) => {
      const hook = spawn("/foundry/etc/bin/foundry-hook", ["opencode"], { stdio: ["pipe", "ignore", "ignore"] })
      hook.on("error", done).on("close", done)
      hook.stdin.on("error", done).end(JSON.stringify({ hook_event_name, ...fields }))
    }))
    return queue
  }

  const subagents = new Set()
  const dialogs = new Map()
  let busy = false, answering, answer = "", failure = ""

  const ask = () => report("PermissionRequest", dialogs.values().next().value)
  const onEvent = (type, about) => {
    switch (type) {
      case "session.created":
      case "session.updated":
        if (about.info.parentID) subagents.add(about.info.id)
        return
      case "permission.asked":
        dialogs.set(about.id, { tool_name: about.permission, tool_input: { command: about.patterns?.join(" ") } })
        return ask()
      case "question.asked":
        dialogs.set(about.id, { tool_input: { questions: about.questions } })
        return ask()
      case "permission.replied":
      case "question.replied":
      case "question.rejected":
        dialogs.delete(about.requestID)
        return dialogs.size > 0 ? ask() : busy && report("Resume")
    }
    if (subagents.has(about.sessionID ?? about.info?.sessionID ?? about.part?.sessionID)) return
    switch (type) {
      case "message.updated":
        if (about.info.role === "assistant") answering = about.info.id
        return
      case "message.part.updated":
        if (about.part.type === "text" && about.part.messageID === answering) answer = about.part.text
        return
      case "session.error":
        if (about.error?.name === "MessageAbortedError") return
        failure = about.error?.data?.message ?? about.error?.name ?? "an error"
        return busy || report("StopFailure", { last_assistant_message: failure })
      case "session.status":
        if (busy === (about.status.type !== "idle")) return
        busy = !busy
        if (busy) return report("Resume")
        dialogs.clear()
        return report(failure ? "StopFailure" : "Stop", { last_assistant_message: failure || answer })
    }
  }

  report("SessionStart")
  return {
    "chat.message": async ({ sessionID }, { parts }) => {
      if (subagents.has(sessionID)) return
      answer = failure = ""
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n")
      await report("UserPromptSubmit", { session_id: sessionID, prompt })
    },
    event: async ({ event }) => { await onEvent(event.type, event.properties ?? {}) },
    // A headless run exits as soon as its turn is over.
    dispose: () => queue,
  }
}
