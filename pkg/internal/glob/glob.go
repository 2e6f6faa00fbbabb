// Package glob matches names against patterns in which * stands for anything, slashes included.
package glob

import (
	"strings"
)

// Pattern is the pieces between the stars.
type Pattern []string

// New parses a pattern.
func New(pattern string) Pattern { return strings.Split(pattern, "*") }

// Matches reports whether the whole name fits.
func (p Pattern) Matches(name string) bool {
	if len(p) == 1 {
		return name == p[0]
	}
	rest, ok := strings.CutPrefix(name, p[0])
	for _, piece := range p[1 : len(p)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, piece)
		}
	}
	return ok && strings.HasSuffix(rest, p[len(p)-1])
}
