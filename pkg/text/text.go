// Package text makes what the cluster says safe and short enough to show.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Width is how many columns output for people may take.
const Width = 80

// Safe spells out every character that a terminal would act on or hide: escapes,
// line breaks and direction overrides.
func Safe(s string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(s, "?") {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Wrap breaks safe text into lines at spaces. A longer word keeps its own line,
// so that names can still be copied.
func Wrap(s string, width int) []string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(s) {
		switch {
		case line == "":
			line = word
		case utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) <= width:
			line += " " + word
		default:
			lines, line = append(lines, line), word
		}
	}
	return append(lines, line)
}

// Paragraph makes text safe and wraps it after lead. Later lines are indented as far as lead is long.
func Paragraph(lead, s string) string {
	return lead + strings.Join(Wrap(Safe(s), Width-len(lead)), "\n"+strings.Repeat(" ", len(lead)))
}

// Count is "1 pod" or "2 pods".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// CountWith is Count with a verb that agrees: "1 pod is" or "2 pods are".
func CountWith(n int, noun, singular, plural string) string {
	if n == 1 {
		return Count(n, noun) + " " + singular
	}
	return Count(n, noun) + " " + plural
}

// Some lists the first few items, and counts the rest.
func Some(items []string, shown int) string {
	if len(items) <= shown+1 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// OneLine joins the lines of a library's message.
func OneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// List joins items as a sentence does: "a, b and c".
func List(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// Sentence gives a clause a capital and a full stop, where it has none.
// A first word such as aws-node or pods.json is a name, and keeps its spelling.
func Sentence(clause string) string {
	if clause == "" {
		return ""
	}
	if !strings.HasSuffix(clause, ".") && !strings.HasSuffix(clause, "?") {
		clause += "."
	}
	word, _, _ := strings.Cut(clause, " ")
	isName := strings.ContainsFunc(strings.TrimRight(word, ".,:"), func(r rune) bool { return !unicode.IsLower(r) })
	if isName || word == "kubectl" {
		return clause
	}
	first, size := utf8.DecodeRuneInString(clause)
	return string(unicode.ToUpper(first)) + clause[size:]
}
