package git

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
)

func TestCtrlCNeverReachesAGitThatIsStarting(t *testing.T) {
	const inOwnGroup = "TEST_IN_OWN_GROUP"
	if os.Getenv(inOwnGroup) == "" {
		again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env, again.SysProcAttr = append(os.Environ(), inOwnGroup+"=1"), &syscall.SysProcAttr{Setpgid: true}
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt)
	go func() {
		for syscall.Kill(0, syscall.SIGINT) == nil {
			<-caught
		}
	}()
	for range 100 {
		if _, err := Version(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
