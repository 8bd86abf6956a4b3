package agents

import "errors"

func (r *renderer) gemini() error {
	dir := r.hostPath("", ".gemini")
	r.copyFromHost(dir, ".gemini", "GEMINI.md", "agents", "commands", "skills")
	r.addNote(".gemini/GEMINI.md")

	settings := r.readSettings(dir, "settings.json", "mcpServers", "general", "model", "output", "ui")
	section(settings, "general")["enableAutoUpdate"] = false
	section(settings, "general")["enableAutoUpdateNotification"] = false
	section(settings, "privacy")["usageStatisticsEnabled"] = false
	section(settings, "ide")["hasSeenNudge"] = true
	if r.placeholder("GEMINI_API_KEY") != "" {
		section(settings, "security", "auth")["selectedType"] = "gemini-api-key"
	}
	trusted := document{}
	for _, folder := range r.Folders {
		trusted[folder] = "TRUST_FOLDER"
	}
	return errors.Join(r.write(".gemini/settings.json", settings), r.write(".gemini/trustedFolders.json", trusted))
}
