package testcluster

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// program finds one of the Kubernetes programs. Its absence fails the test.
func program(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name)
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		t.Fatalf("%s was not found in KUBEBUILDER_ASSETS=%q; run the tests with `make test`, which fetches it", name, os.Getenv("KUBEBUILDER_ASSETS"))
	}
	return path
}

// spawn runs a program until the test ends, and shows the end of its log if it died early.
func (c *Cluster) spawn(name string, command ...string) *exec.Cmd {
	c.t.Helper()
	log, err := os.Create(filepath.Join(c.Dir, name+".log"))
	c.must(err)
	cmd := exec.Command(command[0], command[1:]...)
	if !c.options.FullSpeed {
		// Many clusters share few cores. This saves a third of an API server's CPU.
		cmd.Env = append(os.Environ(), "GOGC=400", "GOMAXPROCS=1")
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	c.must(cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	c.t.Cleanup(func() {
		select {
		case err := <-exited:
			if text, _ := os.ReadFile(log.Name()); c.t.Failed() {
				c.t.Logf("%s had ended (%v):\n%s", name, err, text[max(0, len(text)-1500):])
			}
		default:
			_ = cmd.Process.Kill()
			<-exited
		}
		_ = log.Close()
	})
	return cmd
}

// StartController runs one more program of the control plane, as Admin, until the test ends.
func (c *Cluster) StartController(path string, flags ...string) {
	c.t.Helper()
	c.spawn(filepath.Base(path), append([]string{path, "--kubeconfig=" + c.direct}, flags...)...)
}

var ports struct {
	sync.Mutex
	next int
}

// freePort picks below the ephemeral range, so that no outgoing connection
// takes the port before its server binds it.
func freePort() string {
	ports.Lock()
	defer ports.Unlock()
	for {
		ports.next++
		port := strconv.Itoa(10000 + (os.Getpid()*500+ports.next)%20000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// patience is generous, because many clusters share few cores.
const patience = 3 * time.Minute

// Await polls until a condition holds, and fails the test if it never does.
// It asks less often as the wait goes on, because a condition may be a whole scan.
func (c *Cluster) Await(what string, holds func() bool) {
	c.t.Helper()
	began := time.Now()
	for !holds() {
		waited := time.Since(began)
		if waited > patience {
			c.t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(min(100*time.Millisecond+waited/10, 2*time.Second))
	}
}

// Every runs a function in the background, again and again, until the test ends.
func (c *Cluster) Every(pause time.Duration, run func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			run()
			select {
			case <-stop:
				return
			case <-time.After(pause):
			}
		}
	}()
	c.t.Cleanup(func() {
		close(stop)
		<-stopped
	})
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *Cluster) write(name, format string, args ...any) string {
	c.t.Helper()
	path := filepath.Join(c.Dir, name)
	c.must(os.MkdirAll(filepath.Dir(path), 0o700))
	c.must(os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}
