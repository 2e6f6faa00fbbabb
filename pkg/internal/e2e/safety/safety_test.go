//go:build nodes

package safety

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

var (
	firstSeed   = flag.Int("seed", 0, "the seed of the first scenario")
	scenarios   = flag.Int("scenarios", 300, "how many scenarios to run, with consecutive seeds")
	transcripts = flag.Bool("transcripts", false, "also show what the runs did in the scenarios without harm")
)

const (
	// binaryVariable names the built plugin. Set it to test another build, such as a release.
	binaryVariable = "SAFETY_BINARY"
	// orderVariable passes an order to the copy of this test that runs a round in namespaces of its own.
	orderVariable = "SAFETY_ROUND"
)

// order is the part of a round to play, and the file for its verdicts.
type order struct {
	First, Count int
	Verdicts     string
}

func (o order) name() string { return fmt.Sprintf("seeds-%d-to-%d", o.First, o.First+o.Count-1) }

func TestSafety(t *testing.T) {
	if text := os.Getenv(orderVariable); text != "" {
		var o order
		must(t, json.Unmarshal([]byte(text), &o))
		t.Run(o.name(), o.play)
		return
	}
	if *firstSeed < 0 || *scenarios < 1 {
		t.Fatal("-seed must be 0 or more, and -scenarios 1 or more")
	}
	buildBinary(t)
	var all []verdict
	for seed, end := *firstSeed, *firstSeed+*scenarios; seed < end; {
		o := order{First: seed, Count: min(end-seed, roundSize-seed%roundSize), Verdicts: filepath.Join(t.TempDir(), "verdicts.json")}
		t.Run(o.name(), func(t *testing.T) {
			text, err := json.Marshal(o)
			must(t, err)
			t.Setenv(orderVariable, string(text))
			o.play(t)
			verdicts := o.read(t)
			report(t, verdicts)
			all = append(all, verdicts...)
		})
		seed += o.Count
	}
	t.Log(summary(all))
}

func (o order) play(t *testing.T) {
	testcluster.WithNodes(t, testcluster.Options{ServiceAccounts: stageOf(o.First) == renumbered}, func(c *testcluster.Cluster) {
		text, err := json.Marshal(playRound(t, c, o.First, o.Count))
		must(t, err)
		must(t, os.WriteFile(o.Verdicts, text, 0o600))
	})
}

func (o order) read(t *testing.T) []verdict {
	text, err := os.ReadFile(o.Verdicts)
	must(t, err)
	var verdicts []verdict
	must(t, json.Unmarshal(text, &verdicts))
	return verdicts
}

func buildBinary(t *testing.T) {
	if os.Getenv(binaryVariable) != "" {
		return
	}
	binary := filepath.Join(t.TempDir(), "kubectl-safety")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../../../../cmd/kubectl-safety")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv(binaryVariable, binary)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
