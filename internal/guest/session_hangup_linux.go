package guest

import (
	"os"
	"os/signal"
	"syscall"
)

// noteHangUp has this process leave an empty exitFile if its pane is killed, so that the host, which reads only files,
// knows that the command is gone. The command is hung up on in its turn when this process ends.
func noteHangUp(exitFile string) {
	hungUp := make(chan os.Signal, 1)
	signal.Notify(hungUp, syscall.SIGHUP)
	go func() {
		<-hungUp
		// An exit code that is there already stays. There is no terminal left to show an error on.
		if file, err := os.OpenFile(exitFile, os.O_WRONLY|os.O_CREATE, 0o666); err == nil {
			closeFiles(file)
		}
		syscall.Exit(128 + int(syscall.SIGHUP))
	}()
}
