//go:build amd64 || arm64

package sudo

import (
	"maps"

	"golang.org/x/sys/unix"
)

// handler changes one system call.
type handler struct {
	// begin returns what to do once the kernel has answered, or nil, which spares the thread a second stop.
	begin func(*call) (end func())
	// openFlags, if set, is the argument that says whether a file is opened for writing. Only then is the call stopped.
	openFlags int
}

func afterwards(end func(*call)) handler {
	return handler{begin: func(c *call) func() { return func() { end(c) } }}
}

// handlers has all the calls that are changed, by their numbers.
func handlers() map[uint64]handler {
	all := fileHandlers()
	maps.Copy(all, olderHandlers())
	for number, after := range map[uint64]func(*call){
		unix.SYS_GETUID:  func(c *call) { c.result = int64(c.caller().real) },
		unix.SYS_GETEUID: func(c *call) { c.result = int64(c.caller().effective) },
		unix.SYS_GETGID:  func(c *call) { c.result = int64(c.caller().group) },
		unix.SYS_GETEGID: func(c *call) { c.result = int64(c.caller().group) },

		unix.SYS_GETRESUID: func(c *call) { id := c.caller(); c.answerIDs(id.real, id.effective, id.saved()) },
		unix.SYS_GETRESGID: func(c *call) { id := c.caller(); c.answerIDs(id.group, id.group, id.group) },

		unix.SYS_SETUID: setUser, unix.SYS_SETREUID: setRealAndEffectiveUser,
		unix.SYS_SETRESUID: func(c *call) { c.adopt(c.caller().withUsers(c.id(0), c.id(1), c.id(2))) },
		unix.SYS_SETGID:    func(c *call) { c.adopt(c.caller().withGroup(c.id(0))) },
		unix.SYS_SETREGID:  func(c *call) { c.adopt(c.caller().withGroup(c.id(1))) },
		unix.SYS_SETRESGID: func(c *call) { c.adopt(c.caller().withGroup(c.id(1))) },

		// These answer with the earlier id, so a caller checks by calling twice.
		unix.SYS_SETFSUID: func(c *call) { c.result = int64(orElse(c.id(0), c.caller().effective)) },
		unix.SYS_SETFSGID: func(c *call) { c.result = int64(orElse(c.id(0), c.caller().group)) },

		unix.SYS_SETGROUPS: permit, unix.SYS_CAPSET: permit, unix.SYS_GETSOCKOPT: namePeer,
	} {
		all[number] = afterwards(after)
	}
	return all
}

// identityOf reports false for a process that doesn't run under sudo.
func (t *tracer) identityOf(pid int) (identity, bool) {
	var limit unix.Rlimit
	if pid <= 0 || unix.Prlimit(pid, unix.RLIMIT_RSS, nil, &limit) != nil {
		return identity{}, false
	}
	return identityIn(limit.Cur, t.self)
}

// caller is root if its limits have been reset, as su does before it changes the user.
func (c *call) caller() identity {
	id, _ := c.identityOf(c.tid)
	return id
}

func (c *call) answerIDs(ids ...uint32) {
	for i, id := range ids {
		c.writeIDs(c.args[i], id)
	}
}

// adopt ends a call that changes the caller's ids.
func (c *call) adopt(id identity, allowed bool) {
	switch kept, _ := identityIn(id.limit(), c.self); {
	case kept != id:
		c.result = failure(unix.EINVAL)
	case !allowed || setIdentity(c.tid, id) != nil:
		c.result = failure(unix.EPERM)
	default:
		c.result = 0
	}
}

func setUser(c *call) {
	id, others := c.caller(), uint32(unchanged)
	if id.effective == 0 {
		others = c.id(0)
	}
	c.adopt(id.withUsers(others, c.id(0), others))
}

func setRealAndEffectiveUser(c *call) {
	id, saved := c.caller(), uint32(unchanged)
	if c.id(0) != unchanged || orElse(c.id(1), id.real) != id.real {
		saved = orElse(c.id(1), id.effective)
	}
	c.adopt(id.withUsers(c.id(0), c.id(1), saved))
}

func permit(c *call) {
	if c.result == failure(unix.EPERM) {
		c.result = 0
	}
}

// namePeer tells a server whom its client pretends to be. That is how databases let their own user in.
func namePeer(c *call) {
	if c.result != 0 || int32(c.args[1]) != unix.SOL_SOCKET || int32(c.args[2]) != unix.SO_PEERCRED {
		return
	}
	// The answer is a process, a user and a group.
	start, _ := c.readIDs(c.args[3])
	room, _ := c.readIDs(c.args[4])
	if peer, pretends := c.identityOf(int(start.UID)); pretends && room.UID >= unix.SizeofUcred {
		c.writeIDs(c.args[3]+4, peer.effective, peer.group)
	}
}
