//go:build amd64 || arm64

package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"foundry/internal/proctree"
	"foundry/network/relay"
)

// socketName is abstract, because the agent could remove a file from any folder that the guest can write. The guest
// binds it before any other program runs. The read-only container shares the network, so each end checks its peer.
const socketName = "@foundry-guest"

// Main is the program in a sandbox, in any of its roles. It takes the arguments after the program's name.
func Main(args []string) error {
	// It mostly copies, and a second thread at work costs more in wake-ups than it gains.
	runtime.GOMAXPROCS(1)
	// The container's GOGC is meant for the user's own programs.
	debug.SetGCPercent(100)
	switch line := strings.Join(args, " "); {
	case line == relay.Argument:
		reserveThreads(4)
		return relay.Serve(relay.Stdio(), func(conn *relay.Conn) { joinGuest(conn, socketName, 1) })
	case line == relay.Argument+" "+PodArgument:
		reserveThreads(4)
		// No process of another container has an id here. The guest holds its socket for as long as its container runs.
		return relay.Serve(relay.Stdio(), func(conn *relay.Conn) { joinGuest(conn, socketName, 0) })
	case line == relay.Argument+" "+relay.DetachedArgument:
		reserveThreads(4)
		return relay.ServeDetached(relay.Stdio())
	case line == MainArgument && os.Getpid() == 1:
		return runMain(false)
	case line == MainArgument+" "+PodArgument && os.Getpid() == 1:
		return runMain(true)
	case line == MainArgument+" "+StdioArgument:
		return runStdio()
	case line == MainArgument+" "+OpenArgument:
		return runOpen(os.Stdin, os.Args[0])
	case line == MainArgument+" "+WatchArgument:
		reserveThreads(2)
		return runWatcher()
	case line == MainArgument+" "+PauseArgument, line == MainArgument+" "+ResumeArgument:
		return runPause(args[1])
	case len(args) == 3 && args[1] == ListenArgument:
		return runListener(args[2])
	case len(args) == 4 && args[1] == SessionArgument:
		reserveThreads(2)
		return runSession(args[2], args[3])
	}
	return errors.New("foundry starts this program in a sandbox; it is not for use by hand")
}

// startServer makes this process one that an agent with the same uid can do little to.
func startServer() (*server, error) {
	s, _ := newServer()
	// Only a container's first process, and one that the engine has added, have their parent outside.
	s.inContainer = os.Getppid() == 0
	s.aroundFork = preferChildrenForMemoryKills()
	reserveThreads(6)
	return s, harden()
}

// runMain is the container's main process. It returns after the engine's SIGTERM.
func runMain(inPod bool) error {
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM)
	s, err := startServer()
	if err != nil {
		return err
	}
	s.resumeWindow = 10 * time.Second
	unready := setUpRoot("/", ownFolder+"/etc/"+RootFile)
	rootCall.answer(s, func(none) (string, error) { return flawOfRoot(unready), nil })
	listener, err := net.Listen("unix", socketName)
	if err != nil {
		return fmt.Errorf("listen for the relay: %w", err)
	}
	// The runtime would keep the memory of a large output for minutes.
	const quiet = 5 * time.Second
	idle := time.AfterFunc(quiet, debug.FreeOSMemory)
	go serveRelays(listener, os.Getuid(), inPod, func(conn net.Conn) {
		s.serve(conn)
		idle.Reset(quiet)
	})
	<-terminate
	return s.stopAll()
}

// runStdio serves a helper container, or one whose main process is no guest of this version.
func runStdio() error {
	s, err := startServer()
	if err != nil {
		return err
	}
	listenCall.answer(s, listen)
	reachCall.answer(s, reach)
	err = s.serveStream(relay.Stdio())
	// A helper container ends with its client. Elsewhere a command that outlives it needs its output read.
	if os.Getpid() != 1 {
		s.killJobs()
		s.busy.Wait()
	}
	return err
}

// stopAll asks every process to end, and waits until all have. The engine kills the container once its grace is over.
func (s *server) stopAll() error {
	// Anywhere else this would signal all of a user's programs.
	if os.Getpid() != 1 {
		return errors.New("only a container's first process may stop all others")
	}
	s.mu.Lock()
	for _, p := range s.processes {
		p.stopped.Store(true)
	}
	s.mu.Unlock()
	// These fail if there is no other process. An interactive shell ignores the first.
	_, _ = syscall.Kill(-1, syscall.SIGTERM), syscall.Kill(-1, syscall.SIGHUP)
	const interval = 10 * time.Millisecond
	for ; ; time.Sleep(interval) {
		pids, err := proctree.List()
		if err != nil {
			return err
		}
		if len(commandLines(pids)) == 0 {
			break
		}
	}
	// A client gets a moment to learn how its command ended.
	for began := time.Now(); s.hasCommands() && time.Since(began) < time.Second/2; {
		time.Sleep(interval)
	}
	return nil
}

func (s *server) hasCommands() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.processes)+len(s.jobs) > 0
}
