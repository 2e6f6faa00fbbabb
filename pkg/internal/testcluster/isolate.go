package testcluster

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	isolatedVariable = "SAFETY_TEST_ISOLATED"
	// Gateway is the control plane's address among real nodes.
	Gateway = "10.99.0.1"
)

// WithNodes runs a test on a control plane to which real nodes can be added.
// The test binary runs itself again in new network, mount and PID namespaces,
// which have no route out, and which the kernel removes however the test ends.
func WithNodes(t *testing.T, options Options, test func(*Cluster)) {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		run(t, "sh", "-ec", "ip link set lo up; ip link add br0 type bridge; ip addr add "+Gateway+"/24 dev br0; ip link set br0 up")
		options.Controllers, options.address = true, Gateway
		c := Start(t, options)
		defer c.explainFailure()
		test(c)
		return
	}
	if os.Geteuid() != 0 {
		t.Fatal("real nodes need root on Linux; run `make test-nodes` as root")
	}
	dir, err := os.MkdirTemp("", "s")
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		removeCgroups(dir)
		_ = os.RemoveAll(dir)
	}()
	cmd := exec.Command("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		os.Args[0], "-test.run=^"+regexp.QuoteMeta(t.Name())+"$", "-test.v")
	cmd.Args = append(cmd.Args, innerFlags()...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), isolatedVariable+"=1", "TMPDIR="+dir), dieWithParent()
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil || !regexp.MustCompile(`(?m)^--- PASS: `).Match(out) {
		t.Fatalf("the test failed in its namespaces: %v", err)
	}
}

// innerFlags passes on the tests' own flags. The inner run times out first, so that its log is kept.
func innerFlags() []string {
	var flags []string
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			flags = append(flags, "-"+f.Name+"="+f.Value.String())
		} else if f.Name == "test.timeout" && f.Value.String() != "0s" {
			flags = append(flags, "-test.timeout=15m")
		}
	})
	return flags
}

// explainFailure shows what went wrong on the nodes, which are gone once the test has ended.
func (c *Cluster) explainFailure() {
	if c.t.Failed() {
		for _, event := range c.List("v1", "Event", "type=Warning") {
			c.t.Logf("%s: %s", event.Text("involvedObject", "name"), event.Text("message"))
		}
	}
}

func run(t testing.TB, command ...string) string {
	t.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
	return string(out)
}

// removeCgroups removes those of the test's own containers, which are the one thing that outlives a namespace.
func removeCgroups(dir string) {
	var containers []string
	tasks, _ := filepath.Glob(filepath.Join(dir, "*", "*", "boot-*", "io.containerd.runtime.v2.task", "k8s.io", "*"))
	for _, task := range tasks {
		containers = append(containers, filepath.Base(task))
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(containers, entry.Name()) {
			// It is busy until its last process has been reaped.
			for tries := 0; os.Remove(path) != nil && tries < 20; tries++ {
				time.Sleep(100 * time.Millisecond)
			}
			return fs.SkipDir
		}
		return nil
	})
}
