package redact

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// kubernetesWords are names that every cluster has, and parts of messages that rules know.
var kubernetesWords = []string{
	"default", "kube-system", "kube-node-lease", "kube-public", "kubernetes", "kubernetes.io", "k8s.io", "kubernetes.io/csi", "kubernetes.io/rbd",
	"kubectl-safety.github.io", "true", "false", "True", "False", "aws", "rbd", "enabled", "disabled", "linux", "windows", "api", "eth0", "net1", "net2", "sha256",
	"Multi-Attach", "IPv4", "IPv6", "kubelets=off", "i/o", "input/output", "nodes/proxy", "nodes/pods", "nodes/metrics",
}

// names replaces words: runs of letters and digits.
type names struct {
	// kept holds the names that stay, by their first word, the longest first.
	kept         map[string][]string
	replacements map[string]string
	taken        map[string]bool
}

func newNames() *names {
	n := &names{kept: map[string][]string{}, replacements: map[string]string{}, taken: map[string]bool{}}
	n.keep(kubernetesWords...)
	return n
}

var word = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\pL\pN]+`)

func (n *names) keep(kept ...string) {
	for _, name := range kept {
		if first := word.FindString(name); !slices.Contains(n.kept[first], name) {
			n.kept[first] = append(n.kept[first], name)
			slices.SortFunc(n.kept[first], func(a, b string) int { return len(b) - len(a) })
		}
	}
}

// knowsDomain reports a domain that is kept, or lies within one that is.
func (n *names) knowsDomain(domain string) bool {
	for more := true; more; _, domain, more = strings.Cut(domain, ".") {
		if strings.Contains(domain, ".") && slices.Contains(n.kept[word.FindString(domain)], domain) {
			return true
		}
	}
	return false
}

// words replaces each word of a text that is not part of a kept name.
func (n *names) words(text string) string {
	var out strings.Builder
	for text != "" {
		at := word.FindStringIndex(text)
		if at == nil {
			break
		}
		out.WriteString(text[:at[0]])
		text = text[at[0]:]
		found := text[:at[1]-at[0]]
		if kept := n.keptAtStart(text, found); kept != "" {
			out.WriteString(kept)
			found = kept
		} else {
			out.WriteString(n.replacement(found))
		}
		text = text[len(found):]
	}
	return out.String() + text
}

func (n *names) keptAtStart(text, first string) string {
	for _, kept := range n.kept[first] {
		rest, starts := strings.CutPrefix(text, kept)
		next, _ := utf8.DecodeRuneInString(rest)
		// A prefix stays only if what follows it does not, or the whole name would.
		isPrefix := strings.HasSuffix(kept, ":") || strings.HasSuffix(kept, "-") && !measure.MatchString(word.FindString(rest))
		if starts && (isPrefix || !unicode.IsLetter(next) && !unicode.IsDigit(next)) {
			return kept
		}
	}
	return ""
}

// measure covers ordinals, ports, versions and durations, and no account's number.
var measure = regexp.MustCompile(`^(v?\d{1,5}|(\d{1,4}[hms])+)$`)

const shortestWord = 5

// replacement has the shape of its word, because rules know ids by their shape. Some drivers ignore case, so it does too.
func (n *names) replacement(original string) string {
	lower := strings.ToLower(original)
	isNumber := strings.Trim(lower, "0123456789") == ""
	if measure.MatchString(original) {
		return original
	}
	alphabet, length := "bcdfghjklmnpqrstvwxz", max(len(lower), shortestWord)
	switch isHex := strings.Trim(lower, "0123456789abcdef-") == ""; {
	case isNumber:
		alphabet = "123456789"
	case isHex && len(lower) >= 8:
		alphabet = "0123456789abcdef"
	case isHex && len(lower) <= 4:
		alphabet, length = "abcde", 4 // It may be a group of an IPv6 address.
	}
	for tries := 0; n.replacements[lower] == ""; tries++ {
		candidate := make([]byte, length+tries/100)
		for i := range candidate {
			if candidate[i] = alphabet[rand.N(len(alphabet))]; i < len(lower) && lower[i] == '-' {
				candidate[i] = '-'
			}
		}
		// Whoever searches the file for a name must not find it within its replacement.
		if !n.taken[string(candidate)] && !strings.Contains(string(candidate), lower) {
			n.replacements[lower], n.taken[string(candidate)] = string(candidate), true
		}
	}
	return inCaseOf(original, n.replacements[lower])
}

// inCaseOf keeps apart the words that differ only in case.
func inCaseOf(original, replacement string) string {
	if original == strings.ToUpper(original) && original != strings.ToLower(original) {
		return strings.ToUpper(replacement)
	}
	letters := []rune(replacement)
	for i, letter := range []rune(original) {
		if unicode.IsUpper(letter) {
			letters[i] = unicode.ToUpper(letters[i])
		}
	}
	return string(letters)
}
