package input

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

var (
	errRunTogether = errors.New("two objects are not separated here; put a line with --- between documents, and a dash before each item of a list")
	topLevelKey    = regexp.MustCompile(`^["']?(\w+)["']?\s*:(\s|$)`)
)

// topKeys follows the top-level keys of a document. Outputs that were appended to one
// file have no separator; the keys just start again.
type topKeys struct {
	seen []string
	// repeated means that a key has come twice. By itself that starts no document, because kubectl takes the last.
	repeated bool
	// early means that the latest key is one that kubectl prints before apiVersion, such as allowVolumeExpansion.
	early bool
}

// maxTopKeys is far more than an object has.
const maxTopKeys = 64

// startAgain takes a line's keyOf, and reports one that is part of the next output. It fails if an earlier key may have been so too.
func (k *topKeys) startAgain(key string) (bool, error) {
	if key == "" {
		return false, nil
	}
	k.early = key < "apiVersion"
	switch {
	case k.early:
	case !slices.Contains(k.seen, key):
		if len(k.seen) < maxTopKeys {
			k.seen = append(k.seen, key)
		}
	case key != "apiVersion" && key != "kind" && key != "items":
		k.repeated = true
	case k.repeated:
		return false, errRunTogether
	default:
		k.seen = []string{key}
		return true, nil
	}
	return false, nil
}

// keyOf returns the top-level key that starts a line, or "".
func keyOf(line []byte) string {
	if bytes.HasPrefix(line, []byte(" ")) { // Nearly every line, and matching is slow.
		return ""
	}
	if match := topLevelKey.FindSubmatch(line); match != nil {
		return string(match[1])
	}
	return ""
}

// Separated puts a line with --- between all documents, so that any YAML reader sees the documents that ours does.
func Separated(text []byte) ([]byte, error) {
	var separated []byte
	var keys topKeys
	number, started := 0, false
	for line := range bytes.Lines(text) {
		number++
		if isSeparator(line) {
			keys, started = topKeys{}, false
			separated = append(separated, "---"...)
			if line = line[3:]; !isBlank(line) {
				separated, line = append(separated, '\n'), bytes.TrimLeft(line, " \t")
			}
		}
		if !started && isDirective(line) {
			continue
		}
		afterEarlyKey := keys.early
		switch again, err := keys.startAgain(keyOf(line)); {
		case err != nil, again && afterEarlyKey: // No rule reads an early key, but it must be printed with its own object.
			return nil, &Error{Line: number, Err: errRunTogether}
		case again:
			separated = append(separated, "---\n"...)
		}
		separated, started = append(separated, line...), started || !isBlank(line)
	}
	return separated, nil
}

// refuseRunTogether finds the objects that have no margin to be told apart by. Of each key, kubectl's library would keep the last.
func refuseRunTogether(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		for _, child := range node.Content {
			if err := refuseRunTogether(child); err != nil {
				return err
			}
		}
		return nil
	}
	seen := map[string]bool{}
	for field := range slices.Chunk(node.Content, 2) {
		key, value := field[0], field[1]
		// A watch event has an object in place of a kind.
		if seen[key.Value] && (key.Value == "kind" || key.Value == "object") {
			return &Error{Line: key.Line, Err: errRunTogether}
		}
		if seen[key.Value] = true; key.Value == "items" {
			if err := refuseRunTogether(value); err != nil {
				return err
			}
		}
	}
	return nil
}
