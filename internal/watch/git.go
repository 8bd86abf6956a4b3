package watch

import (
	"sync"

	"foundry/internal/record"
	"foundry/worktree"
	"foundry/worktree/push"
)

// servedGit is a sandbox as its gateway's git server sees it.
type servedGit struct {
	mu  sync.Mutex
	box *record.Sandbox
}

// current rereads the record until it is whole: the gateway starts before the submodules are known.
func (s *servedGit) current() *record.Sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.box.Phase == record.Creating {
		if now, err := s.box.Host.Read(s.box.Name); err == nil && now.Damage == nil && now.ID == s.box.ID {
			s.box = now
		}
	}
	return s.box
}

func (s *servedGit) AllowedRepos() worktree.AllowedRepos { return record.AllowedRepos(s.current()) }

func (s *servedGit) Pusher(source worktree.Source) push.Pusher {
	return record.Pusher(s.current(), source)
}

func (s *servedGit) Remote(source worktree.Source) *push.Remote {
	box := s.current()
	return push.NewRemote(box.Checkout(), source, record.GitTransfer(box))
}
