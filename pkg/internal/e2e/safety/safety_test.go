//go:build nodes

package safety

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

var (
	firstSeed    = flag.Int("seed", 0, "the seed of the first scenario")
	scenarios    = flag.Int("scenarios", 300, "how many scenarios to run, with consecutive seeds")
	roundsAtOnce = flag.Int("rounds", 2, "how many clusters to run at once; a round mostly waits")
	transcripts  = flag.Bool("transcripts", false, "also show what the runs did in the scenarios without harm")
)

const (
	// binaryVariable names the built plugin. Set it to test another build, such as a release.
	binaryVariable = "SAFETY_BINARY"
	// verdictsVariable names the folder in which the copies of this test, which each play a round in namespaces of their own, leave their verdicts.
	verdictsVariable = "SAFETY_VERDICTS"
)

// order is the part of a round to play.
type order struct{ First, Count int }

func (o order) name() string { return fmt.Sprintf("seeds-%d-to-%d", o.First, o.First+o.Count-1) }

func (o order) file() string { return filepath.Join(os.Getenv(verdictsVariable), o.name()+".json") }

func orders() []order {
	var all []order
	for seed, end := *firstSeed, *firstSeed+*scenarios; seed < end; {
		o := order{First: seed, Count: min(end-seed, roundSize-seed%roundSize)}
		all = append(all, o)
		seed += o.Count
	}
	return all
}

func TestSafety(t *testing.T) {
	if os.Getenv(verdictsVariable) != "" { // A copy, whose -run selects one round.
		for _, o := range orders() {
			t.Run(o.name(), o.play)
		}
		return
	}
	if *firstSeed < 0 || *scenarios < 1 || *roundsAtOnce < 1 {
		t.Fatal("-seed must be 0 or more, and -scenarios and -rounds 1 or more")
	}
	buildBinary(t)
	t.Setenv(verdictsVariable, t.TempDir())
	verdicts := make([][]verdict, len(orders()))
	slots := make(chan struct{}, *roundsAtOnce)
	var group sync.WaitGroup
	for i, o := range orders() {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			t.Run(o.name(), func(t *testing.T) {
				o.play(t)
				verdicts[i] = o.read(t)
				report(t, verdicts[i])
			})
		})
	}
	group.Wait()
	t.Log(summary(slices.Concat(verdicts...)))
}

func (o order) play(t *testing.T) {
	testcluster.WithNodes(t, testcluster.Options{ServiceAccounts: stageOf(o.First) == renumbered}, func(c *testcluster.Cluster) {
		text, err := json.Marshal(playRound(t, c, o.First, o.Count))
		must(t, err)
		must(t, os.WriteFile(o.file(), text, 0o600))
	})
}

func (o order) read(t *testing.T) []verdict {
	text, err := os.ReadFile(o.file())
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
