package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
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

// graceOf is how long a command may run on after a signal or --timeout.
// Only one that is blocked, as on a pipe that nobody reads, takes so long.
func graceOf(cmd *cobra.Command) time.Duration {
	if cmd.Flags().Lookup("journal") != nil {
		return 2 * time.Minute // It sees its writes through, journals them and releases its Leases.
	}
	return 10 * time.Second
}

// afterEnd calls giveUp once the context has ended and the grace has passed.
func afterEnd(ctx context.Context, grace time.Duration, giveUp func()) {
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, giveUp) })
}

// briefly does a last task that a blocked stderr could hold up for ever.
func briefly(task func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		task()
	}()
	select {
	case <-done:
	case <-time.After(3 * time.Second):
	}
}
