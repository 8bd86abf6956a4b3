package terminal

import "golang.org/x/sys/unix"

const getModes, setModes, setModesAndFlush = unix.TIOCGETA, unix.TIOCSETA, unix.TIOCSETAF
