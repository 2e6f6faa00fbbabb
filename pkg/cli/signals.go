package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// untilInterrupted ends at the first signal, which leaves time to release a Lease. A second one kills.
func untilInterrupted() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		cancel(errors.New("interrupted"))
		// `timeout` signals the process and then its group. That is one request, not an order to leave a Lease held.
		time.Sleep(time.Second)
		signal.Stop(signals)
	}()
	return ctx
}
