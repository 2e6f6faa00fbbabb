//go:build bench

package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var benchRounds = flag.Int("rounds", 5, "how many runs each median is of")

// contender is one thing to measure.
type contender struct {
	name    string
	command func() *exec.Cmd
	check   func(result)
	seconds []float64
	cpu     []float64
	peaks   []float64
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// peakMegabytes reads /proc, because a child's rusage includes this process's own peak.
func peakMegabytes(process *os.Process) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	m := highWaterMark.FindSubmatch(status)
	if m == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(m[1]), 64)
	return kibibytes * 1024 / 1e6
}

func (c *contender) run(b *testing.B) {
	cmd := c.command()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start, peak, done := time.Now(), 0.0, make(chan time.Duration)
	must(b, cmd.Start())
	go func() {
		_ = cmd.Wait()
		done <- time.Since(start)
	}()
	for {
		select {
		case took := <-done:
			c.seconds, c.peaks = append(c.seconds, took.Seconds()), append(c.peaks, peak)
			c.cpu = append(c.cpu, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
			c.check(result{b, c.name, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()})
			return
		case <-time.After(10 * time.Millisecond):
			peak = max(peak, peakMegabytes(cmd.Process))
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// forgetTheLinkersPages makes the kernel read the program from disk, as it does one that was installed.
// The linker leaves it cached in large pages, which are mapped whole, so that 5 to 10 MB more of it count as resident.
func forgetTheLinkersPages(b *testing.B) {
	program, err := os.Open(os.Getenv(binaryVariable))
	must(b, err)
	must(b, errors.Join(program.Sync(), unix.Fadvise(int(program.Fd()), 0, 0, unix.FADV_DONTNEED), program.Close()))
	must(b, exec.Command(program.Name(), "version").Run()) // So that no measured run waits for the disk.
}

// compare alternates the contenders, so that a drift of the machine hits all alike.
func compare(b *testing.B, title string, rounds int, contenders ...*contender) {
	forgetTheLinkersPages(b)
	for range rounds {
		for _, c := range contenders {
			c.run(b)
		}
	}
	fmt.Printf("\n%s, medians of %d\n", title, rounds)
	for _, c := range contenders {
		fmt.Printf("  %-34s %6.2f s (%.2f to %.2f)  %5.2f x  %6.2f s of CPU  %5.0f MB\n", c.name, median(c.seconds), slices.Min(c.seconds), slices.Max(c.seconds),
			median(c.seconds)/median(contenders[0].seconds), median(c.cpu), median(c.peaks))
	}
}

func (u user) scanning(name string, code int, want []string, args ...string) *contender {
	return &contender{
		name: name, command: func() *exec.Cmd { return u.command(append([]string{"scan", "-o", "json", "--settle=0"}, args...)...) },
		check: func(r result) {
			if got := found(r.report()); r.code != code || r.report().Complete == (code == 3) || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				unplanted := slices.DeleteFunc(slices.Clone(got), func(f string) bool { return slices.Contains(want, f) })
				r.t.Errorf("%s: exit %d, %d findings for %d planted; not planted: %.500s\n%.2000s", name, r.code, len(got), len(want), fmt.Sprint(unplanted), r)
			}
		},
	}
}

func (u user) running(name string, code int, args ...string) *contender {
	return &contender{name: name, command: func() *exec.Cmd { return u.command(args...) }, check: func(r result) { r.exits(code) }}
}
