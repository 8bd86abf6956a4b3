package push

import (
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const (
	logFile    = "pushes.json"
	logVersion = 1
)

// pushLog is what a sandbox has pushed, by branch.
type pushLog struct {
	Version  int               `json:"version"`
	Branches map[string]pushed `json:"branches"`
	// Attempts are written before a push goes out. One whose answer was lost
	// counts if the remote turns out to have its tip.
	Attempts map[string]pushed `json:"attempts"`
}

// pushed is a branch as the sandbox's last push left it.
type pushed struct {
	Tip string `json:"tip"`
	// LastForeignCommit is the newest commit that somebody else put on the branch. All above it is the sandbox's.
	LastForeignCommit string `json:"floor,omitempty"`
	Created           bool   `json:"created,omitempty"`
}

func readLog(path string) (pushLog, error) {
	log, err := state.ReadJSON[pushLog](path, logVersion)
	if log.Branches == nil {
		log.Branches = map[string]pushed{}
	}
	if log.Attempts == nil {
		log.Attempts = map[string]pushed{}
	}
	log.Version = logVersion
	return log, safefs.IgnoreMissing(err)
}

// reconcile updates the log from what the remote shows: attempts that arrived, and branches that are gone.
func (l pushLog) reconcile(remote worktree.RemoteRefs) {
	for branch, attempt := range l.Attempts {
		if remote.IDs[git.Heads+branch] == attempt.Tip {
			l.Branches[branch] = attempt
		}
	}
	clear(l.Attempts)
	for branch := range l.Branches {
		if remote.IDs[git.Heads+branch] == "" {
			delete(l.Branches, branch)
		}
	}
}

// after returns the entry that u would leave. Its LastForeignCommit is what u must keep.
func (l pushLog) after(u Update) pushed {
	last := l.Branches[u.branch()]
	next := pushed{Tip: u.New, LastForeignCommit: u.Old, Created: last.Created || u.Old == ""}
	if u.Old != "" && u.Old == last.Tip {
		next.LastForeignCommit = last.LastForeignCommit
	}
	return next
}
