//go:build install

package e2e

import (
	"archive/zip"
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type krewManifest struct {
	Spec struct {
		Version   string
		Platforms []struct{ URI, SHA256, Bin string }
	}
}

func released(t *testing.T) (m krewManifest) {
	must(t, yaml.Unmarshal([]byte(read(t, inRepository(t, "dist/safety.yaml"))), &m))
	return m
}

func TestInstallManifestMatchesTheArchives(t *testing.T) {
	u, platforms := newUser(t), released(t).Spec.Platforms
	if len(platforms) != 6 {
		t.Fatalf("%d platforms", len(platforms))
	}
	for _, platform := range platforms {
		archive := inRepository(t, "dist/"+path.Base(platform.URI))
		if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, archive)))); sum != platform.SHA256 {
			t.Errorf("%s has the checksum %s", archive, sum)
		}
		if filepath.Ext(archive) != ".zip" {
			u.finish(u.program("tar", "-tzf", archive, "LICENSE", platform.Bin)).exits(0)
			continue
		}
		files, err := zip.OpenReader(archive)
		must(t, err)
		for _, name := range []string{"LICENSE", platform.Bin} {
			_, err := files.Open(name)
			must(t, err)
		}
		must(t, files.Close())
	}
}

// mendsThroughKubectl uses the plugin in a folder as kubectl would find it, and no other build.
func (w *world) mendsThroughKubectl(folder string) (version result) {
	kubectl := fmt.Sprintf("PATH=%s:%s kubectl safety ", folder, os.Getenv("KUBEBUILDER_ASSETS"))
	w.plantLeak()
	w.plantFailedValidator()
	w.shell(1, kubectl+"scan --settle=1s -o json").finds(leakFinding, validatorFinding)
	w.shell(0, kubectl+"repair --settle=1s --yes")
	w.shell(0, kubectl+"scan").says("No problems found")
	return w.shell(0, kubectl+"version")
}

func TestInstallWithKrew(t *testing.T) {
	w := simulated(t)
	version := released(t).Spec.Version
	archive := inRepository(t, fmt.Sprintf("dist/kubectl-safety_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH))
	// krew wants to see an index, and would otherwise look for a newer krew.
	w.shell(0, "git init -q .krew/index/default")
	w.shell(0, fmt.Sprintf("KREW_NO_UPGRADE_CHECK=1 kubectl krew install --manifest=%q --archive=%q", inRepository(t, "dist/safety.yaml"), archive)).
		says("kubectl_complete-safety")
	w.mendsThroughKubectl(w.path(".krew/bin")).says(version)

	if runtime.GOOS == "linux" {
		binary, err := elf.Open(w.path(".krew/bin/kubectl-safety"))
		must(t, err)
		if binary.Section(".interp") != nil || binary.Section(".symtab") != nil {
			t.Error("the binary is not static and stripped")
		}
		must(t, binary.Close())
	}
}

func TestInstallFromAClone(t *testing.T) {
	w := simulated(t)
	w.finish(w.program("git", "clone", "-q", "file://"+inRepository(t, ""), "clone")).exits(0)
	commit := strings.TrimSpace(w.shell(0, "git -C clone rev-parse --short=12 HEAD").stdout)
	tag := strings.TrimSpace(w.shell(0, "git -C clone tag --points-at HEAD").stdout)
	install := exec.Command("go", "install", "-buildvcs=auto", "./cmd/kubectl-safety")
	install.Dir, install.Env = w.path("clone"), append(os.Environ(), "GOBIN="+w.path("bin"))
	w.finish(install).exits(0)
	must(t, os.RemoveAll(w.path("clone")))
	w.mendsThroughKubectl(w.path("bin")).says(cmp.Or(tag, commit))
}
