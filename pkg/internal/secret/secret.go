// Package secret takes credentials out of text.
package secret

import (
	"regexp"
	"strings"
)

var (
	// userInfo is greedy, because a password may hold an @ or a slash. A database address may lack the scheme.
	userInfo = regexp.MustCompile(`(://)[^\s"']*@|(^|[\s"'=(])[\w.-]+:[^\s"'/@]+@(tcp\(|[\w.-]+:\d)`)
	query    = regexp.MustCompile(`(://[^\s"'?#]*)[?#][^\s"']*`)
	setting  = regexp.MustCompile(`(?i)((?:password|passwd|pwd|secret|token|api_?key|access_?key|account_?key)\\?"?\s?[=:]\s?\\?"?|\bBearer )[^\s"',;&\\]+`)
)

// FromURLs drops the user information and the query of every URL in a text.
func FromURLs(text string) string {
	if !strings.ContainsAny(text, "@?#") {
		return text
	}
	return query.ReplaceAllString(userInfo.ReplaceAllString(text, "$1$2$3"), "$1")
}

// FromProse is FromURLs that also hides the value of a setting such as password=.
func FromProse(text string) string { return setting.ReplaceAllString(FromURLs(text), "${1}xxx") }

// FromAddress is FromURLs for a flag's value, which may lack its scheme.
func FromAddress(address string) string {
	if !strings.Contains(address, "://") {
		return address[strings.LastIndex(address, "@")+1:]
	}
	return FromURLs(address)
}
