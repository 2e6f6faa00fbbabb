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

// Ends returns what every matching name starts with, and what the rest of it ends with.
func (p Pattern) Ends() (start, end string) {
	start, rest, _ := strings.Cut(string(p), "*")
	return start, rest[strings.LastIndex(rest, "*")+1:]
}
