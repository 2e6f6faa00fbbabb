package repair

import (
	"os"

	"golang.org/x/sys/windows"
)

func discardTyped(terminal *os.File) error {
	return windows.FlushConsoleInputBuffer(windows.Handle(terminal.Fd()))
}
