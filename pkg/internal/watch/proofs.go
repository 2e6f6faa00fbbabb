package watch

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
)

// scanLimit is how long a scan may take, apart from its wait for the second check.
const scanLimit = 2 * time.Minute

// proofs knows whether scans do their job. While they hang or fail, no finding opens, however well the mirror works.
type proofs struct {
	limit time.Duration
	// running holds when each scan that has not ended began, oldest first.
	running []time.Time
	// failed is what the last scan could not read, although the mirror can.
	failed []string
}

func (p *proofs) started(at time.Time) { p.running = append(p.running, at) }

func (p *proofs) ended(began time.Time) {
	if i := slices.IndexFunc(p.running, began.Equal); i >= 0 {
		p.running = slices.Delete(p.running, i, i+1)
	}
}

// lacking says why a finding could not be proved now.
func (p *proofs) lacking(now time.Time) []string {
	if len(p.running) > 0 && now.Sub(p.running[0]) > p.limit {
		return append(slices.Clip(p.failed), fmt.Sprintf("a scan has not finished within %s; check whether the API server or the kubelets are slow", p.limit))
	}
	return p.failed
}

func gapsOnlyIn(scanned, mirrored *api.Report) []string {
	known := gapsIn(mirrored)
	return slices.DeleteFunc(gapsIn(scanned), func(gap string) bool { return slices.Contains(known, gap) })
}
