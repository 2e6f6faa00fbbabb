package report

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"
)

// The YAML library needs about fifty times the memory of its input, so a larger document is converted in pieces.
const yamlPieceBytes = 64 << 10

func writeYAML[T any](out *bytes.Buffer, document T, options Options) error {
	var escaped bytes.Buffer
	if err := encodeJSON(&escaped, document, ""); err != nil {
		return err
	}
	// The library sorts keys only within the piece that it is given.
	sorted := jsontext.Value(escaped.Bytes())
	if err := sorted.Compact(jsontext.ReorderRawObjects(true)); err != nil {
		return err
	}
	data, err := toYAML(sorted)
	if bytes.ContainsFunc(data, steers) {
		return writeJSON(out, document, options) // The YAML writer will not escape them, and JSON is YAML too.
	}
	out.Write(data)
	return err
}

func inPieces(value []byte) bool {
	return len(value) > yamlPieceBytes && (value[0] == '[' || value[0] == '{')
}

// toYAML gives the library one member of a large list or object at a time, such as one finding.
func toYAML(value jsontext.Value) (out []byte, err error) {
	if !inPieces(value) {
		return yaml.JSONToYAML(value)
	}
	members := jsontext.NewDecoder(bytes.NewReader(value))
	opening, _ := members.ReadToken() // The JSON is our own.
	for members.PeekKind() != ']' && members.PeekKind() != '}' {
		lead, alone := "-", "[%s]"
		if opening.Kind() == '{' {
			// Only our own objects are this large, and their fields' names need no quotes.
			name, _ := members.ReadToken()
			lead, alone = name.String()+":", `{"`+name.String()+`": %s}`
		}
		member, _ := members.ReadValue()
		var piece []byte
		if inPieces(member) {
			piece, err = toYAML(member)
			piece = append([]byte(lead+"\n"), indented(piece)...)
		} else {
			piece, err = yaml.JSONToYAML(fmt.Appendf(nil, alone, []byte(member)))
		}
		if err != nil {
			return nil, err
		}
		out = append(out, piece...)
	}
	return out, nil
}

func indented(text []byte) (out []byte) {
	for line := range bytes.Lines(text) {
		if line[0] != '\n' {
			out = append(out, "  "...)
		}
		out = append(out, line...)
	}
	return out
}
