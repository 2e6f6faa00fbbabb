package report

import (
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const nodeRangesTitle = "Node ranges"

func poolText(pool check.Usage) string {
	line := fmt.Sprintf("%s: %d used, %d leaked, %d held, %s waiting", pool.Pool, pool.Used, pool.Leaked, pool.Held, text.Count(pool.Waiting, "pod"))
	if pool.Capacity != nil {
		line += "; " + pool.Phrase()
	}
	return line
}

// nodeRangeLines has only the fullest, because there is one range for each node.
func nodeRangeLines(r *api.Report) []string {
	const shown = 10
	var lines []string
	for _, one := range check.Fullest(r.NodeRanges, shown) {
		lines = append(lines, fmt.Sprintf("%s (%s): %d used; %s", one.Node, strings.Join(one.Ranges, ", "), one.Used, one.Phrase()))
	}
	if more := len(r.NodeRanges) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more that are no fuller; -o json lists them", more))
	}
	return lines
}
