package kube

import (
	"context"
	"fmt"
	"time"
)

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Countdown is Sleep that shows, each second, why it waits and for how much longer.
func Countdown(ctx context.Context, d time.Duration, why string, show func(string)) error {
	for end := time.Now().Add(d); time.Now().Before(end); {
		show(Remaining(why, end))
		if err := Sleep(ctx, min(time.Until(end), time.Second)); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Remaining puts the time first, because a long line is cut at its end.
func Remaining(why string, end time.Time) string {
	return fmt.Sprintf("[%s] %s", max(time.Until(end), 0).Round(time.Second), why)
}
