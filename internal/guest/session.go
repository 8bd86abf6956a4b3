package guest

// What a session's command leaves in the sandbox's home, from its top. Both are stored formats.
const (
	SessionLog  = ".foundry/output.log"
	SessionExit = ".foundry/exit-code"
	// SessionEnded is in the log's last line, which comes a moment after the exit code.
	SessionEnded = " ended with exit code "
)
