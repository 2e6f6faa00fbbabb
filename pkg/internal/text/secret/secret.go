// Package secret takes credentials out of text. It knows them by their shape, or by the name before them.
package secret

import (
	"regexp"
	"strings"
)

var (
	// userInfo is greedy, because a password may hold an @ or a slash, and within quotes a space.
	userInfo = regexp.MustCompile(`("\w+://)[^"\n]*@|(://)[^\s"]*@`)
	// hostLogin is user information without a scheme, before a host and its port.
	hostLogin = regexp.MustCompile(`(^|[\s"'=(])[\w.-]+:[^\s"'/@]+@(tcp\(|[\w.-]+:\d)`)
	query     = regexp.MustCompile(`(://[^\s"'?#]*)[?#][^\s"']*`)
)

// FromURLs drops the user information and the query of every URL in a text.
func FromURLs(text string) string {
	if !strings.ContainsAny(text, "@?#") {
		return text
	}
	text = userInfo.ReplaceAllString(text, "$1$2")
	text = hostLogin.ReplaceAllString(text, "$1$2")
	return query.ReplaceAllString(text, "$1")
}

// attachName is a volume as the kubelet quotes it. The quotes show where a password with a space ends.
var attachName = regexp.MustCompile(`kubernetes\.io/csi/[\w.-]+\^(?:[^"\\\n]|\\.)+`)

// FromProse is FromURLs that also puts xxx in the place of every other credential, and of mount options.
func FromProse(text string) string {
	text = attachName.ReplaceAllStringFunc(text, FromHandle)
	return hide(FromURLs(text), inProse, func(string) string { return "xxx" })
}

// FromAddress is FromURLs for a text that is one address, which may lack its scheme.
func FromAddress(address string) string {
	scheme, rest, found := strings.Cut(address, "://")
	if found {
		scheme += "://"
	} else {
		scheme, rest = "", address
	}
	rest = rest[strings.LastIndex(rest, "@")+1:]
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + rest
}
