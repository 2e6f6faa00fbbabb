package report

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"
)

// The YAML library needs about fifty times the memory of its input, so a larger document is converted in pieces.
const yamlPieceBytes = 64 << 10

func writeYAML[T any](out *bytes.Buffer, document T, options Options) error {
	var escaped bytes.Buffer
	if err := encodeJSON(&escaped, document, ""); err != nil {
		return err
	}
	data, err := toYAML(escaped.Bytes())
	if bytes.ContainsFunc(data, steers) {
		return writeJSON(out, document, options) // The YAML writer will not escape them, and JSON is YAML too.
	}
	out.Write(data)
	return err
}

func inPieces(value []byte) bool {
	return len(value) > yamlPieceBytes && (value[0] == '[' || value[0] == '{')
}

func toYAML(value []byte) ([]byte, error) {
	switch {
	case !inPieces(value):
		return yaml.JSONToYAML(value)
	case value[0] == '[':
		return listToYAML(value)
	}
	return objectToYAML(value)
}

func listToYAML(list []byte) (out []byte, err error) {
	var items []json.RawMessage
	if err := json.Unmarshal(list, &items); err != nil {
		return nil, err
	}
	for _, item := range items {
		var piece []byte
		if inPieces(item) {
			piece, err = toYAML(item)
			piece = append([]byte("-\n"), indented(piece)...)
		} else {
			piece, err = yaml.JSONToYAML(slices.Concat([]byte("["), item, []byte("]")))
		}
		if err != nil {
			return nil, err
		}
		out = append(out, piece...)
	}
	return out, nil
}

func objectToYAML(object []byte) (out []byte, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var piece []byte
		if inPieces(fields[name]) {
			// Only our own fields are this large, and their names need no quotes.
			piece, err = toYAML(fields[name])
			piece = append([]byte(name+":\n"), indented(piece)...)
		} else {
			piece, err = yaml.Marshal(map[string]json.RawMessage{name: fields[name]})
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
