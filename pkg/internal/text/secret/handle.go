package secret

import (
	"regexp"
	"slices"
	"strings"
)

// inHandles are the wordings of a volume's handle or attribute. They are narrower than those of
// prose, because a handle that is taken for a credential no longer names its disk in findings.
var inHandles = slices.Concat([]wording{
	// A password in a URL runs to the last @, because it may hold one, or a slash or a space.
	{hints: []string{"@"}, pattern: regexp.MustCompile(`//[^/:]*:(.+)@`), harmless: isPortAndPath},
	// A URL's user is a credential if it looks like a token, or if the scheme has no users.
	{hints: []string{"@"}, pattern: regexp.MustCompile(`://([A-Za-z0-9_]{20,})@`)},
	{hints: []string{"@"}, pattern: regexp.MustCompile(`(?:rediss?|nats)://([^:/]+)@`)},
	smbLogin,
	bareLogin,
	{hints: nameHints, pattern: regexp.MustCompile(`[\w.-]*` + secretName + `(?: ?= ?|` + quote + `: ?)(` + quoted + `|(?:[^,]|,,)+)`), harmless: isNoSetting},
	{hints: []string{"pass", "pwd"}, pattern: regexp.MustCompile(`(?:\b` + passwordName + `: ?|--[\w-]*` + passwordName + ` )([^,]+)`)},
	// The placeholders of a snapshot, so that it names a disk as the cluster did.
	{hints: []string{"xxx"}, pattern: regexp.MustCompile(`(xxx\d+xxx)`)},
	{hints: []string{"xxx"}, pattern: regexp.MustCompile(`(?:://|\?)(xxx\d+)(?:@|$)`)},
}, shapes)

var portAndPath = regexp.MustCompile(`^\d+/(?:[^@]*@sha\d+:|[^:]*$)`)

// isPortAndPath knows nfs://host:2049/share@snapshot.
func isPortAndPath(_, rest string) bool { return portAndPath.MatchString(rest) }

// InHandle reports a credential in a volume's handle, or the placeholder of one.
func InHandle(handle string) bool {
	found := false
	hideInHandle(handle, func(credential string) string {
		found = true
		return credential
	})
	return found
}

// FromHandle puts xxx in the place of each credential in a volume's handle, or in a node's name for the volume.
func FromHandle(handle string) string {
	return hideInHandle(handle, func(string) string { return "xxx" })
}

func hideInHandle(handle string, replace func(string) string) string {
	// A node's name for a volume must change just as its handle does.
	if driver, own, ok := strings.Cut(handle, "^"); ok && strings.HasPrefix(driver, "kubernetes.io/csi/") {
		return driver + "^" + hide(own, inHandles, replace)
	}
	return hide(handle, inHandles, replace)
}
