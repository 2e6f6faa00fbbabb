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

const (
	secretName = `(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?)`
	// What comes before a secret value: password=, --password, iscsiadm's option, or an HTTP header.
	asField  = secretName + `\\?["']?\s?[=:]\s?`
	asFlag   = `(?:^|\s)--?[\w-]*` + secretName + ` `
	asISCSI  = `\.password -v `
	asHeader = `\bBearer |\bAuthorization: \w+ `
	// value is quoted, or ends with its word.
	value = `(?:\\"(?:[^"\\]|\\[^"])*\\"|"[^"]*"|'[^']*'|[^\s,]+)`
)

var (
	setting = regexp.MustCompile(`(?i)(` + asField + `|` + asFlag + `|` + asISCSI + `|` + asHeader + `)` + value)
	// login is user information without a scheme, as in a database's address. An image's digest only looks like it.
	login = regexp.MustCompile(`((?:^|[\s"'=(^]|//)[\w.-]+:)[^\s"'/@]+@(sha\d+:)?`)
	// mountOptions are quoted by a kubelet whose mount has failed. Each filesystem has its own names for a password.
	mountOptions = regexp.MustCompile(`(\s-o )\S+`)
)

// FromProse is FromURLs that also hides mount options, and the value of a setting such as password=.
func FromProse(text string) string {
	text = login.ReplaceAllStringFunc(FromURLs(text), func(match string) string {
		if parts := login.FindStringSubmatch(match); parts[2] == "" {
			return parts[1] + "xxx@"
		}
		return match
	})
	return mountOptions.ReplaceAllString(setting.ReplaceAllString(text, "${1}xxx"), "${1}xxx")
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
