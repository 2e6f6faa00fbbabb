package repair

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardTyped(terminal *os.File) error {
	return unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH)
}
