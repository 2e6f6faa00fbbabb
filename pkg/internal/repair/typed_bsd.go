//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package repair

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardTyped(terminal *os.File) error {
	const input = 1 // FREAD
	return unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCFLUSH, input)
}
