package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const (
	poolsTitle      = "IP pools"
	nodeRangesTitle = "IP ranges of nodes"
	// shownPools limits the default table, and shownNodeRanges the formats that have every pool.
	shownPools      = 3
	shownNodeRanges = 10
)

func poolText(pool check.Usage) string {
	sentences := clauses{usageText("Pool "+pool.Pool, int64(pool.Used), pool.Capacity)}
	sentences.add(pool.Leaked, text.CountWith(pool.Leaked, "IP", "is", "are")+" leaked.")
	sentences.add(pool.Held, text.CountWith(pool.Held, "IP", "is", "are")+" still allocated to pods that have ended.")
	sentences.add(pool.Waiting, text.CountWith(pool.Waiting, "pod", "is", "are")+" waiting for an IP.")
	return strings.Join(sentences, " ")
}

func nodeRangeText(one check.NodeUsage) string {
	return usageText(fmt.Sprintf("Node %s (%s)", one.Node, strings.Join(one.Ranges, ", ")), one.Used, &one.Capacity)
}

// usageText takes a nil capacity if the size is not known.
func usageText(subject string, used int64, capacity *check.Capacity) string {
	if capacity == nil {
		return fmt.Sprintf("%s has %s allocated.", subject, text.Count(int(used), "IP"))
	}
	return fmt.Sprintf("%s has %s allocated, and %s.", subject, text.Count(int(used), "IP"), capacity.Phrase())
}

// nodeRangeLines has only the fullest, because there is one range for each node.
func nodeRangeLines(r *api.Report, shown int) []string {
	var lines []string
	for _, one := range check.Fullest(r.NodeRanges, shown) {
		lines = append(lines, nodeRangeText(one))
	}
	if more := len(r.NodeRanges) - shown; more > 0 {
		lines = append(lines, text.CountWith(more, "other range", "is", "are")+" no fuller than these. Use -o json to list them.")
	}
	return lines
}

// troubledPools lists the pools that bear on the findings.
func (t terminal) troubledPools(r *api.Report) {
	isHealthy := func(pool check.Usage) bool { return pool.Leaked+pool.Held+pool.Waiting == 0 }
	t.pools(slices.DeleteFunc(slices.Clone(r.Pools), isHealthy))
}

// fullestPools shows a healthy cluster where IPs will run out first. Pools of unknown size come last.
func (t terminal) fullestPools(r *api.Report) {
	var sized, unsized []check.Usage
	for _, pool := range r.Pools {
		if pool.Capacity != nil {
			sized = append(sized, pool)
		} else {
			unsized = append(unsized, pool)
		}
	}
	t.pools(append(check.Fullest(sized, len(sized)), unsized...))
	t.list(nodeRangesTitle, nodeRangeLines(r, shownPools))
}

func (t terminal) pools(pools []check.Usage) {
	var lines []string
	for _, pool := range pools[:min(len(pools), shownPools)] {
		lines = append(lines, poolText(pool))
	}
	if more := len(pools) - shownPools; more > 0 {
		lines = append(lines, moreInWide(more))
	}
	t.list(poolsTitle, lines)
}
