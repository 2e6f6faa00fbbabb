package check

import (
	"cmp"
	"fmt"
	"slices"
)

// Usage says how full an IP pool is.
type Usage struct {
	Pool   string `json:"pool"`
	Range  string `json:"range"`
	Used   int    `json:"used"`
	Leaked int    `json:"leaked"`
	// Held counts the IPs that are still allocated to pods which ended long ago.
	Held    int `json:"held"`
	Waiting int `json:"waiting"`
	// Capacity is nil if the size is not known, or the pool gives no IPs to pods.
	*Capacity
}

// Capacity counts the IPs that an allocator can hand out.
type Capacity struct {
	Size int64 `json:"size"`
	Free int64 `json:"free"`
	// AtMost means that settings or records which were not read may make both lower.
	AtMost bool `json:"atMost,omitempty"`
}

// FreeShare is the part that is free, from 0 to 1.
func (c Capacity) FreeShare() float64 { return float64(c.Free) / float64(max(c.Size, 1)) }

// Fullest returns at most that many, the fullest first. It keeps the order of equals, so that each scan picks the same.
func Fullest[T interface{ FreeShare() float64 }](all []T, most int) []T {
	sorted := slices.Clone(all)
	slices.SortStableFunc(sorted, func(a, b T) int { return cmp.Compare(a.FreeShare(), b.FreeShare()) })
	return sorted[:min(len(sorted), most)]
}

// Phrase reads as "3 of 254 IPs free".
func (c Capacity) Phrase() string {
	// Beyond what IPv4 has, the digits tell a reader nothing.
	const plenty = 1 << 32
	switch {
	case c.Free > plenty:
		return "billions of IPs free"
	case c.AtMost && c.Free > 0:
		return fmt.Sprintf("at most %d of %d IPs free", c.Free, c.Size)
	}
	return fmt.Sprintf("%d of %d IPs free", c.Free, c.Size)
}

// NodeUsage says how full the range of one node is, in one IP family.
type NodeUsage struct {
	Node   string   `json:"node"`
	Family IPFamily `json:"family"`
	Ranges []string `json:"ranges"`
	Used   int64    `json:"used"`
	Capacity
}

// IPFamily is named as in a Service.
type IPFamily string

// The IP families.
const (
	IPv4 IPFamily = "IPv4"
	IPv6 IPFamily = "IPv6"
)

// Measure adds a pool to the report.
func (p *Pass) Measure(usage Usage) { p.result.Usage = append(p.result.Usage, usage) }

// MeasureNode adds a node's range to the report.
func (p *Pass) MeasureNode(usage NodeUsage) { p.result.NodeUsage = append(p.result.NodeUsage, usage) }
