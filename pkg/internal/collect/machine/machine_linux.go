package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// kubeletRoots are those of kubeadm, k3s and RKE2, k0s and MicroK8s. The first that exists counts.
var kubeletRoots = []string{"/var/lib/kubelet", "/var/lib/rancher/k3s/agent/kubelet", "/var/lib/k0s/kubelet", "/var/snap/microk8s/common/var/lib/kubelet"}

// Usable says why this machine cannot be read, or returns nil.
func Usable() error {
	if os.Geteuid() != 0 {
		return errors.New("--local reads the node's runtime and network namespaces, which needs root; run it with sudo")
	}
	return nil
}

// Enter makes a privileged pod see the node's files as its own.
func Enter(root string) error {
	if err := errors.Join(unix.Chroot(root), os.Chdir("/")); err != nil {
		return fmt.Errorf("cannot enter the node at %s: %w; the pod must be privileged, with hostPID", root, err)
	}
	return nil
}

// Collect reads this machine, and changes nothing. With rules, it reads only the parts that they declare.
func Collect(ctx context.Context, options Options, schema *state.Schema, rules []*check.Rule) (*evidence.Document, error) {
	m := findKubelet(options)
	defer m.disconnect()
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	hostname, nameErr := os.Hostname()
	if err := errors.Join(bootErr, nameErr); err != nil {
		return nil, fmt.Errorf("cannot identify this machine: %w", err)
	}
	document := &evidence.Document{
		APIVersion: api.Version, Kind: evidence.Kind, Format: evidence.Format, Time: state.At(time.Now()),
		Node: strings.ToLower(cmp.Or(m.options.NodeName, hostname)), BootID: strings.TrimSpace(string(boot)),
	}
	evidence.Collect(ctx, m, schema, rules, document)
	return document, context.Cause(ctx)
}

// machine is the evidence.Host that we run on.
type machine struct {
	options Options
	// process is the folder in /proc of the kubelet, or of init.
	process string
	runtime *containerRuntime
}

// findKubelet fills in the options that a running kubelet's flags give.
func findKubelet(options Options) *machine {
	m := &machine{options: options, process: "/proc/1"}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		line, _ := os.ReadFile(process + "/cmdline")
		words := strings.Split(string(line), "\x00")
		// A kubelet in a container, as under kind, is some other node's.
		if filepath.Base(words[0]) != "kubelet" || !sameFile(process+"/ns/pid", "/proc/1/ns/pid") {
			continue
		}
		flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		flags.ParseErrorsAllowlist.UnknownFlags = true
		name, root, endpoint := flags.String("hostname-override", "", ""), flags.String("root-dir", "", ""), flags.String("container-runtime-endpoint", "", "")
		_ = flags.Parse(words[1:]) // What cannot be read is looked for in the usual places.
		m.options.NodeName = cmp.Or(options.NodeName, *name)
		m.options.KubeletRoot = cmp.Or(options.KubeletRoot, *root)
		m.options.RuntimeEndpoint = cmp.Or(options.RuntimeEndpoint, *endpoint)
		m.process = process
		break
	}
	return m
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (m *machine) Files() fs.FS { return os.DirFS("/") }

func (m *machine) KubeletRoot() (string, error) {
	candidates := kubeletRoots
	if m.options.KubeletRoot != "" {
		candidates = []string{m.options.KubeletRoot}
	}
	for _, root := range candidates {
		if _, err := os.Stat(filepath.Join(root, "pods")); err == nil {
			root, _ = filepath.Abs(root)
			return filepath.EvalSymlinks(root) // The mount table has no links.
		}
	}
	return "", fmt.Errorf("%s has no pods directory; give the kubelet's root directory with --kubelet-root", candidates[0])
}

func (m *machine) Mounts() ([]evidence.MountPoint, error) {
	table, err := os.Open(m.process + "/mountinfo")
	if err != nil {
		return nil, err
	}
	defer table.Close()
	lines, err := mountinfo.GetMountsFromReader(table, nil)
	var mounts []evidence.MountPoint
	for _, line := range lines {
		mounts = append(mounts, evidence.MountPoint{Path: line.Mountpoint, ReadOnly: forbidsWrites(line.Options), FilesystemReadOnly: forbidsWrites(line.VFSOptions)})
	}
	return mounts, err
}

// forbidsWrites also knows emergency_ro, which newer kernels show in place of ro after an ext4 error.
func forbidsWrites(options string) bool {
	return slices.ContainsFunc(strings.Split(options, ","), func(option string) bool { return option == "ro" || option == "emergency_ro" })
}
