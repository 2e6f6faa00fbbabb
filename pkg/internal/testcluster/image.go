package testcluster

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

type archive struct {
	bytes.Buffer
	writer *tar.Writer
}

func (c *Cluster) pack(a *archive, header tar.Header, content []byte) {
	if a.writer == nil {
		a.writer = tar.NewWriter(&a.Buffer)
	}
	header.Mode, header.Size = 0o755, int64(len(content))
	c.must(a.writer.WriteHeader(&header))
	_, err := a.writer.Write(content)
	c.must(err)
}

// image writes fixture.Image, which holds busybox and sleeps by default.
func (c *Cluster) image() string {
	path := c.path("image.tar")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	busybox, err := exec.LookPath("busybox")
	c.must(err)
	var layer archive
	c.pack(&layer, tar.Header{Name: "bin/", Typeflag: tar.TypeDir}, nil)
	c.packFile(&layer, "bin/busybox", busybox)
	for _, applet := range []string{"sh", "sleep", "cat", "echo", "nc", "grep", "timeout", "cp", "mv", "rm"} {
		c.pack(&layer, tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, nil)
	}
	c.writeImage(path, fixture.Image, &layer, `{"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM; sleep 86400 & wait"]}`)
	return path
}

// Load gives the machine an image that holds one static program, which is its entry point.
func (m *Machine) Load(name, program string) {
	var layer archive
	path := filepath.Join(m.Dir, "loaded.tar")
	m.cluster.packFile(&layer, "program", program)
	m.cluster.writeImage(path, name, &layer, `{"Entrypoint": ["/program"]}`)
	m.Shell("ctr --namespace k8s.io images import " + path)
}

func (c *Cluster) packFile(a *archive, name, source string) {
	content, err := os.ReadFile(source)
	c.must(err)
	c.pack(a, tar.Header{Name: name}, content)
}

func (c *Cluster) writeImage(path, name string, layer *archive, config string) {
	var image archive
	c.must(layer.writer.Close())
	c.pack(&image, tar.Header{Name: "layer.tar"}, layer.Bytes())
	c.pack(&image, tar.Header{Name: "config.json"}, fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": %s,
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, config, sha256.Sum256(layer.Bytes())))
	c.pack(&image, tar.Header{Name: "manifest.json"}, fmt.Appendf(nil, `[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [%q]}]`, name))
	c.must(image.writer.Close())
	c.must(os.WriteFile(path, image.Bytes(), 0o600))
}
