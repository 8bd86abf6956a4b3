package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"foundry/network/relay"
)

// server is the guest's end of the protocol.
type server struct {
	// env is the container's environment.
	env []string
	// inContainer says that it runs in a container, where all processes of its user are the sandbox's.
	inContainer bool
	// resumeWindow is how long a command waits for a client whose connection broke.
	resumeWindow time.Duration
	// linger is how long output is waited for once a command has exited, and has left a child behind.
	linger time.Duration
	// cgroup is the folder with the container's counters.
	cgroup string
	// aroundFork stands around the start of each command.
	aroundFork func(fork func())

	calls map[string]handler
	// busy counts the calls, and the outputs that are still being read.
	busy sync.WaitGroup

	mu        sync.Mutex
	processes map[processID]*process
	jobs      map[processID]*job
	children  map[int]chan syscall.WaitStatus
}

type handler func(conn io.ReadWriteCloser, in json.RawMessage) error

// newServer returns a server that reaps its children until stop.
func newServer() (s *server, stop func()) {
	s = &server{
		env: os.Environ(), linger: 2 * time.Second, cgroup: "/sys/fs/cgroup", aroundFork: func(fork func()) { fork() },
		calls: map[string]handler{}, processes: map[processID]*process{}, children: map[int]chan syscall.WaitStatus{},
	}
	execCall.stream(s, s.exec)
	resumeCall.stream(s, s.resume)
	tempDirCall.stream(s, serveTempDir)
	dumpCall.stream(s, s.dump)
	dialCall.stream(s, serveDial)
	packCall.stream(s, servePack)
	unpackCall.stream(s, serveUnpack)
	fileOpCall.stream(s, serveFileOp)
	signalCall.answer(s, noResult(s.signal))
	resizeCall.answer(s, noResult(s.resize))
	killCall.answer(s, noResult(s.kill))
	statusCall.answer(s, s.status)
	imageCall.answer(s, func(none) (Image, error) { return inspectImage("/", s.env) })
	mountsCall.answer(s, noResult(checkMounts))
	privilegesCall.answer(s, noResult(func(none) error { return checkPrivileges("/proc/self/status") }))
	readOnlyCall.answer(s, noResult(func(paths []string) error { return checkReadOnly("/proc/self/mounts", paths) }))
	writableCall.answer(s, noResult(checkWritable))
	socketCall.answer(s, findSocket)
	chownCall.answer(s, noResult(chown))
	linesCall.answer(s, readLines)
	listCall.answer(s, listFolder)
	readCall.answer(s, readFile)
	writeCall.answer(s, noResult(writeFile))
	attendedCall.answer(s, s.attended)
	s.serveFolders()
	s.serveJobs()

	// What the guest has inherited is not for commands. Without /proc little else works either.
	inherited, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range inherited {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			s.reap()
		}
	}()
	return s, func() {
		signal.Stop(exits)
		close(exits)
	}
}

// stream makes serve the handler of a call. It sends its own reply, unless it fails.
func (name call[In, Out]) stream(s *server, serve func(io.ReadWriteCloser, In) error) {
	s.calls[string(name)] = func(conn io.ReadWriteCloser, text json.RawMessage) error {
		var in In
		if err := json.Unmarshal(text, &in); err != nil {
			return err
		}
		return serve(conn, in)
	}
}

// answer makes serve the handler of a call that is only a request and a reply.
func (name call[In, Out]) answer(s *server, serve func(In) (Out, error)) {
	name.stream(s, func(conn io.ReadWriteCloser, in In) error {
		return writeMessage(conn, replyFrame, newReply(serve(in)))
	})
}

func noResult[In any](serve func(In) error) func(In) (none, error) {
	return func(in In) (none, error) { return none{}, serve(in) }
}

// serve answers one call.
func (s *server) serve(conn io.ReadWriteCloser) {
	defer relay.Hangup(conn)
	if relay.Send(conn, relay.Reply{Guest: Version}) != nil {
		return
	}
	f, err := readFrame(conn)
	if err != nil {
		return
	}
	var r request[json.RawMessage]
	if err = json.Unmarshal(f.data(), &r); err == nil {
		err = fmt.Errorf("the guest has no call %q", r.Call)
	}
	if handle := s.calls[r.Call]; handle != nil {
		err = handle(conn, r.In)
	}
	if err != nil {
		// If this fails too, the client sees the stream end.
		_ = writeMessage(conn, replyFrame, newReply[*none](nil, err))
	}
}

// serveStream answers the calls of one client, until its stream ends.
func (s *server) serveStream(stream io.ReadWriteCloser) error {
	var mu sync.Mutex
	defer mu.Lock() // no call begins after this returns
	return relay.Serve(stream, func(conn *relay.Conn) {
		mu.Lock()
		s.busy.Add(1)
		mu.Unlock()
		defer s.busy.Done()
		s.serve(conn)
	})
}

// reap collects the children that have ended. As the first process of a container, the guest inherits its orphans.
func (s *server) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	collect := func(which int) bool {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(which, &status, syscall.WNOHANG, nil)
		if exited := s.children[pid]; exited != nil {
			exited <- status
			delete(s.children, pid)
		}
		return pid > 0 || errors.Is(err, syscall.EINTR)
	}
	for more := os.Getpid() == 1; more; {
		more = collect(-1)
	}
	for pid := range s.children {
		collect(pid)
	}
}
