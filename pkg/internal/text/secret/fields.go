package secret

import (
	"bytes"
	"fmt"
	"regexp"
)

// inString is a character of a JSON string, but for white space.
const inString = `(?:[^\s"\\]|\\u00..)`

var (
	fieldLogin = regexp.MustCompile(`(://|[^\w.@:-][\w.-]*:(?://)?)(` + inString + `+?)(@(?:sha\d+:)?)`)
	fieldQuery = regexp.MustCompile(`(://[^\s"?]*\?)(` + inString + `+)()`)
)

// Placeholders numbers the credentials within fields such as a volume's handle. Those
// identify an object, so fields that differed still do, and equal ones stay equal.
type Placeholders map[string]int

func (p Placeholders) of(hidden string) string {
	if p[hidden] == 0 {
		p[hidden] = len(p) + 1
	}
	return fmt.Sprint("xxx", p[hidden])
}

// InHandle replaces each credential in a volume's handle or attribute, or in a node's name for the volume.
func (p Placeholders) InHandle(handle string) string {
	// A credential may be anywhere in a handle, so its placeholder is unlike any name.
	return hideInHandle(handle, func(hidden string) string { return p.of(hidden) + "xxx" })
}

// InJSON replaces each password or query of an address.
func (p Placeholders) InJSON(data []byte) []byte {
	if bytes.Count(data, []byte("@")) > bytes.Count(data, []byte("@sha256:")) { // Matching is slow.
		data = p.replace(fieldLogin, data)
	}
	if bytes.Contains(data, []byte("?")) {
		data = p.replace(fieldQuery, data)
	}
	return data
}

func (p Placeholders) replace(pattern *regexp.Regexp, data []byte) []byte {
	return pattern.ReplaceAllFunc(data, func(match []byte) []byte {
		parts := pattern.FindSubmatch(match)
		before, hidden, after := parts[1], string(parts[2]), parts[3]
		if bytes.HasPrefix(after, []byte("@sha")) {
			return match
		}
		return fmt.Appendf(nil, "%s%s%s", before, p.of(hidden), after)
	})
}
