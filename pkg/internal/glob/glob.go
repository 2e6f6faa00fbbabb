// Package glob matches names against patterns in which * stands for anything, slashes included.
package glob

import (
	"cmp"
	"strings"
)

// Pattern is the pieces between the stars. The zero value matches anything.
type Pattern []string

// New parses a pattern. An empty one matches anything.
func New(pattern string) Pattern { return strings.Split(cmp.Or(pattern, "*"), "*") }

// Matches reports whether the whole name fits.
func (p Pattern) Matches(name string) bool {
	if len(p) <= 1 {
		return len(p) == 0 || name == p[0]
	}
	rest, ok := strings.CutPrefix(name, p[0])
	for _, piece := range p[1 : len(p)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, piece)
		}
	}
	return ok && strings.HasSuffix(rest, p[len(p)-1])
}
