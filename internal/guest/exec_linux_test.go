package guest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func TestACommandGetsItsStreamsAndGivesItsCode(t *testing.T) {
	f := newFixture(t)
	data := randomBytes(3 * window * maxData)
	cmd, stdout := f.script("cat; echo aside >/dev/stderr; exit 7")
	stderr := &buffer{}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(data), stderr
	equal(t, "the status", f.run(cmd), ExitStatus{Code: 7})
	equal(t, "stdout is stdin", stdout.String() == string(data), true)
	equal(t, "stderr", stderr.String(), "aside\n")

	cmd, _ = f.script("cat; kill -KILL $$")
	equal(t, "the code after a signal, with no input", f.run(cmd).Code, 137)
	cmd, _ = f.script("true")
	cmd.Stdin = iotest.OneByteReader(rand.NewChaCha8([32]byte{}))
	equal(t, "the code with endless input", f.run(cmd).Code, 0)
	cmd, _ = f.script("cat")
	cmd.Stdin = iotest.ErrReader(syscall.EIO)
	if _, err := f.Run(t.Context(), cmd); !errors.Is(err, syscall.EIO) {
		t.Errorf("input that can't be read gave %v", err)
	}
	equal(t, "the streams that all this took", f.connects.Load(), 1)
}

func TestArgumentsAndVariablesArriveAsTheyAre(t *testing.T) {
	f := newFixture(t)
	cmd, output := f.script(`printf '[%s]' "$@" "$KEPT" "$CHANGED" "${GONE-unset}" "$PWD"; env | grep -c CHANGED`)
	cmd.Args = append(cmd.Args, "sh", "", "a b", "caf\xe9")
	cmd.Env, cmd.Unset = []string{"CHANGED=\xff", "GONE=x"}, []string{"GONE"}
	f.run(cmd)
	equal(t, "the output", output.String(), "[][a b][caf\xe9][old][\xff][unset]["+f.dir+"]1\n")

	cmd.Args = []string{"echo", "a\x00b"}
	if _, err := f.Run(t.Context(), cmd); err == nil || !strings.Contains(err.Error(), "NUL") {
		t.Errorf("got %v", err)
	}
}

func TestAProgramIsFoundAndStartedAsAShellWould(t *testing.T) {
	f := newFixture(t)
	f.write("bin/plain", "echo plain-$1", 0o755)
	f.write("bin/true", "#!/bin/sh\necho planted", 0o755)
	f.write("bin/foreign", "\xcf\xfa\xed\xfe\x00 >stray", 0o755)
	f.write("bin/closed", "", 0o644)
	f.write("bin/orphan", "#!/no/such/shell", 0o755)
	for _, c := range []struct {
		program, first, output string
		code                   int
		err                    error
	}{
		{program: "plain", output: "plain-x\n"},
		{program: "./bin/plain", output: "plain-x\n"},
		{program: "true", output: "planted\n"},
		{program: "true", first: "/usr/bin:/bin"},
		{program: "bin/closed", output: "foundry: bin/closed: permission denied\n", code: 126},
		{program: "orphan", output: "foundry: orphan: no such file or directory\n", code: 127},
		{program: "foreign", output: "foundry: foreign: exec format error\n", code: 126},
		{program: "closed", err: ErrNoProgram},
		{program: "./missing", err: ErrNoProgram},
	} {
		cmd, output := f.script("")
		cmd.Args, cmd.Env, cmd.SearchFirst = []string{c.program, "x"}, []string{"PATH=bin"}, c.first
		status, err := f.Run(t.Context(), cmd)
		if !errors.Is(err, c.err) || status.Code != c.code || output.String() != c.output {
			t.Errorf("%+v: got %v, %v and %q", c, status, err, output)
		}
	}
}

func TestTheFolderMustLieWithinItsFence(t *testing.T) {
	f := newFixture(t)
	f.write("top/sub/file", "", 0o644)
	f.write("top-beside/file", "", 0o644)
	check(t, os.Symlink("../top-beside", f.dir+"/top/out"))
	check(t, os.Symlink("sub", f.dir+"/top/in"))
	for dir, want := range map[string]error{
		"": nil, "in": nil, "out": ErrOutside, "missing": ErrNotFound, "sub/file": ErrNotFound,
	} {
		cmd, _ := f.script("true")
		cmd.Dir, cmd.Within = f.dir+"/top/"+dir, f.dir+"/top"
		if _, err := f.Run(t.Context(), cmd); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", dir, err, want)
		}
	}
}

func TestACommandInheritsNoSignalSettingOrDescriptor(t *testing.T) {
	inherited, err := syscall.Dup(2)
	check(t, err)
	defer func() { check(t, syscall.Close(inherited)) }()
	f := newFixture(t)
	signal.Ignore(syscall.SIGUSR1)
	cmd, output := f.script("")
	cmd.Args = []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}
	f.run(cmd)
	equal(t, "the signals", output.String(), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n")

	cmd, output = f.script(`for fd in $(seq 3 99); do [ ! -e /proc/$$/fd/$fd ] || echo $fd; done`)
	f.run(cmd)
	equal(t, "further descriptors", output.String(), "")
}

func TestASignalReachesTheProcessGroup(t *testing.T) {
	f := newFixture(t)
	cmd, output := f.script(`trap 'wait $!; exit $?' TERM; sh -c 'echo ready; exec sleep 600' & wait`)
	process, ended := f.start(t.Context(), cmd)
	output.await(t, "ready")
	check(t, process.Signal(t.Context(), syscall.SIGTERM))
	equal(t, "how the child ended", <-ended, outcome{ExitStatus: ExitStatus{Code: 143}})
	check(t, process.Signal(t.Context(), syscall.SIGTERM))
}

func TestATerminalHasASizeAndKeys(t *testing.T) {
	f := newFixture(t)
	keys, typed := io.Pipe()
	defer func() { check(t, keys.Close()) }()
	cmd, output := f.script(`stty size; echo $TERM >&2; read -r word; stty size; echo got-$word; exec sleep 600`)
	cmd.Stdin, cmd.Stderr, cmd.Terminal, cmd.Env = keys, nil, &Size{100, 30}, []string{"TERM=unheard-of"}
	process, ended := f.start(t.Context(), cmd)
	output.await(t, "30 100\r\nxterm-256color\r\n")
	check(t, process.Resize(t.Context(), Size{132, 43}))
	_, err := io.WriteString(typed, "this\r")
	check(t, err)
	output.await(t, "43 132\r\ngot-this")
	_, err = io.WriteString(typed, "\x03")
	check(t, err)
	equal(t, "the end after Ctrl-C", <-ended, outcome{ExitStatus: ExitStatus{Code: 130}})
}

func TestTheEndOfTheContextEndsTheWholeTree(t *testing.T) {
	for name, spare := range map[string]bool{"all": false, "daemons spared": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			// The daemon of this one is no part of the other.
			other, _ := f.script(`setsid sh -c 'echo $$ >other; exec sleep 600' >/dev/null 2>&1 &`)
			f.run(other)
			defer syscall.Kill(f.pidIn("other"), syscall.SIGKILL) //nolint:errcheck // It only tidies up.

			ctx, cancel := context.WithCancelCause(t.Context())
			cmd, output := f.script(`(env -i setsid sh -c 'echo $$ >daemon; exec sleep 600' >/dev/null 2>&1 &)
				trap '' TERM; echo $$ >main; echo begun; exec sleep 600`)
			cmd.SpareDaemons = spare
			_, ended := f.start(ctx, cmd)
			output.await(t, "begun")
			daemon, main := f.pidIn("daemon"), f.pidIn("main")
			cancel(os.ErrDeadlineExceeded)
			if got := <-ended; !errors.Is(got.err, os.ErrDeadlineExceeded) || errors.Is(got.err, ErrStillRunning) {
				t.Errorf("got %+v", got)
			}
			if spare {
				equal(t, "the daemon lives", alive(daemon), true)
				check(t, syscall.Kill(daemon, syscall.SIGKILL))
			}
			eventually(t, "the tree to end", func() bool { return !alive(main) && !alive(daemon) })
			equal(t, "the other command's daemon lives", alive(f.pidIn("other")), true)
		})
	}
}

func TestAStuckOutputDoesNotDelayTheKill(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	stuck := make(chan struct{})
	cmd, _ := f.script(`echo $$ >main; exec yes`)
	cmd.Stdout = writerFunc(func(data []byte) (int, error) {
		<-stuck
		return len(data), nil
	})
	_, ended := f.start(ctx, cmd)
	main := f.pidIn("main")
	cancel()
	eventually(t, "the command to end", func() bool { return !alive(main) })
	close(stuck)
	equal(t, "it was cancelled", errors.Is((<-ended).err, context.Canceled), true)
}

func TestTermFirstLetsACommandTidyUp(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	cmd, output := f.script(`trap 'echo yes >tidied; exit' TERM; echo ready; while :; do :; done`)
	cmd.TermFirst = true
	_, ended := f.start(ctx, cmd)
	output.await(t, "ready")
	cancel()
	<-ended
	equal(t, "what it did", f.read("tidied"), "yes\n")
}

func TestAClosedOutputEndsEvenAWriterThatIgnoresSIGPIPE(t *testing.T) {
	f := newFixture(t)
	cmd, _ := f.script(`trap '' PIPE; echo $$ >main; exec yes`)
	cmd.Stdout = writerFunc(func([]byte) (int, error) { return 0, syscall.EPIPE })
	equal(t, "the code", f.run(cmd).Code, 141)
	eventually(t, "the writer to end", func() bool { return !alive(f.pidIn("main")) })

	cmd.Stdout = writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
	if _, err := f.Run(t.Context(), cmd); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a full disk gave %v", err)
	}
	eventually(t, "that writer to end too", func() bool { return !alive(f.pidIn("main")) })
}

func TestAChildThatKeepsTheOutputOpenNeitherHoldsUpTheExitNorDies(t *testing.T) {
	f := newFixture(t)
	f.server.linger = 0
	check(t, syscall.Mkfifo(f.dir+"/go", 0o600))
	cmd, output := f.script(`echo $$ >main; (: <go; head -c 1000000 /dev/zero && echo yes >printed) &
		for line in $(seq 3000); do echo 123456789; done`)
	process, err := f.Exec(t.Context(), cmd)
	check(t, err)
	// Nobody reads before the exit, so most of the output is still in the pipe then.
	eventually(t, "the exit", func() bool { return !alive(f.pidIn("main")) })
	_, err = process.Wait()
	check(t, err)
	equal(t, "the bytes of output", len(output.String()), 30000)
	f.write("go", "", 0)
	eventually(t, "the child to print", func() bool { return f.read("printed") == "yes\n" })
}

func TestADetachedCommandGoesOn(t *testing.T) {
	f := newFixture(t)
	cmd, _ := f.script(`cat; echo dropped; echo $$ >main; exec sleep 600`)
	cmd.Detached = true
	equal(t, "the code", f.run(cmd).Code, 0)
	main := f.pidIn("main")
	eventually(t, "the status to list it", func() bool {
		status, err := f.Status(t.Context())
		check(t, err)
		return strings.Contains(strings.Join(flatten(status.Processes), "|"), "|sleep 600")
	})
	check(t, syscall.Kill(main, syscall.SIGKILL))
	eventually(t, "it to be reaped", func() bool { return syscall.Kill(main, 0) != nil })
}

func flatten(lines [][]string) (flat []string) {
	for _, args := range lines {
		flat = append(flat, strings.Join(args, " "))
	}
	return flat
}

func TestAFileCannotPassItsLimit(t *testing.T) {
	f := newFixture(t)
	cmd, _ := f.script(`exec head -c 5000 /dev/zero >file`)
	cmd.MaxFileSize = 4096
	equal(t, "the code", f.run(cmd).Code, 128+int(syscall.SIGXFSZ))
	equal(t, "the size", len(f.read("file")), 4096)
}

func TestOnlyAFailureDuringAMemoryKillIsBlamedOnMemory(t *testing.T) {
	f := newFixture(t)
	count := func(kills string) string {
		return "printf 'oom 9\noom_kill " + kills + "\n' >" + f.server.cgroup + "/memory.events; "
	}
	for _, c := range []struct {
		script string
		want   bool
	}{{count("1") + "exit 1", true}, {count("1") + "exit 1", false}, {count("2") + "exit 0", false}} {
		cmd, _ := f.script(c.script)
		equal(t, c.script, f.run(cmd).OutOfMemory, c.want)
	}
	status, err := f.Status(t.Context())
	check(t, err)
	equal(t, "the kills", status.MemoryKills, 2)
}

func TestNothingIsLostOrDoubledWhenTheStreamBreaks(t *testing.T) {
	f := newFixture(t)
	data := randomBytes(8 * window * maxData)
	cmd, output := f.script("cat; exit 3")
	cmd.Stdin = bytes.NewReader(data)
	writes := 0
	cmd.Stdout = writerFunc(func(data []byte) (int, error) {
		// The frames that had come are used up before the next cut, so each cut hits a new stream.
		if writes++; writes%(2*window) == 1 {
			f.cut()
		}
		return output.Write(data)
	})
	equal(t, "the code", f.run(cmd).Code, 3)
	equal(t, "stdout is stdin", output.String() == string(data), true)
	if f.connects.Load() < 4 {
		t.Errorf("it took only %d streams", f.connects.Load())
	}
}

func TestACommandOutlivesItsClient(t *testing.T) {
	f := newFixture(t)
	f.server.resumeWindow = time.Millisecond
	open, _ := io.Pipe()
	defer func() { check(t, open.Close()) }()
	cmd, output := f.script(`echo ready; cat; head -c 9000000 /dev/zero && echo yes >done`)
	cmd.Stdin = open
	_, ended := f.start(t.Context(), cmd)
	output.await(t, "ready")
	f.mu.Lock()
	f.Connect = func(context.Context) (io.ReadWriteCloser, error) { return nil, errors.New("no engine") }
	f.mu.Unlock()
	f.cut()
	got := <-ended
	if !errors.Is(got.err, ErrLost) || !errors.Is(got.err, ErrStillRunning) || errors.Is(got.err, ErrUnreachable) {
		t.Errorf("want a command that is lost, and not one to start again: %v", got.err)
	}
	eventually(t, "its input to end and its output to be dropped", func() bool { return f.read("done") == "yes\n" })
}

func TestAnotherGuestEndsACommandThatItDoesNotKnow(t *testing.T) {
	f := newFixture(t)
	cmd, _ := f.script(`echo $$ >main; exec sleep 600`)
	process, ended := f.start(t.Context(), cmd)
	main := f.pidIn("main")
	f.server.mu.Lock()
	delete(f.server.processes, process.id)
	f.server.mu.Unlock()
	f.cut()
	if got := <-ended; !errors.Is(got.err, ErrLost) || errors.Is(got.err, ErrStillRunning) {
		t.Errorf("got %v", got.err)
	}
	eventually(t, "it to end", func() bool { return !alive(main) })
}

func TestAFailureQuotesTheStartOfStderr(t *testing.T) {
	f := newFixture(t)
	cmd, _ := f.script("true")
	check(t, f.Succeed(t.Context(), cmd))
	cmd, _ = f.script("printf 'x%.0s' $(seq 9000) >&2; exit 3")
	equal(t, "the error", f.Succeed(t.Context(), cmd).Error(), "exit code 3: "+strings.Repeat("x", 4096))
}
