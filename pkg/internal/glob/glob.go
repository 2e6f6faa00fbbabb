// Package glob matches names against patterns in which * stands for anything, slashes included.
package glob

import "strings"

// Pattern is a name with stars in it. An empty one matches anything.
type Pattern string

// Matches reports whether the whole name fits.
func (p Pattern) Matches(name string) bool {
	piece, pattern, starred := strings.Cut(string(p), "*")
	if !starred {
		return p == "" || name == piece
	}
	rest, fits := strings.CutPrefix(name, piece)
	for fits {
		if piece, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(rest, piece)
		}
		_, rest, fits = strings.Cut(rest, piece)
	}
	return false
}
