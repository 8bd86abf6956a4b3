package guest

// Files whose names are the command file's with these endings make a session go on with an agent's conversation.
const (
	// ResumeSuffix marks the command to run in place of the first.
	ResumeSuffix = ".resume"
	// InputSuffix marks what it reads in place of the terminal.
	InputSuffix = ".input"
	// SessionResumed is in the line of the log after which its output follows.
	SessionResumed = " goes on with its conversation"
)

const (
	// AgentPaneOption is a tmux option of the pane whose command is an agent.
	AgentPaneOption = "@foundry-agent"
	// AgentPaneOpen says that no shell reads what is pasted there, even if the agent ends in the middle.
	AgentPaneOpen = "open"
	// AgentPaneClosed says that the agent has ended.
	AgentPaneClosed = "closed"
)
