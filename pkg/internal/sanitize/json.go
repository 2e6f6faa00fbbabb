package sanitize

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// parseJSON builds YAML nodes, because they keep the order of keys.
func (r *reader) parseJSON(text []byte) ([]*document, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var documents []*document
	for decoder.More() {
		root, err := r.jsonNode(decoder)
		if err != nil {
			return nil, err
		}
		documents = append(documents, &document{root: root})
	}
	return documents, nil
}

func (r *reader) jsonNode(decoder *json.Decoder) (*yaml.Node, error) {
	if r.nodes++; r.nodes > maxNodes {
		return nil, errTooMany
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch value := token.(type) {
	case string:
		return yaml.NewStringRNode(value).YNode(), nil
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	case json.Delim:
		node := &yaml.Node{Kind: yaml.MappingNode}
		if value == '[' {
			node.Kind = yaml.SequenceNode
		}
		for decoder.More() {
			child, err := r.jsonNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		if node.Kind == yaml.MappingNode {
			node.Content = lastOfEachKey(node.Content)
		}
		_, err := decoder.Token()
		return node, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

// notInYAML are the characters that JSON may hold as they are, and that a YAML reader would refuse or change.
var notInYAML = regexp.MustCompile(`[\x7f-\x9f\x{feff}\x{fffe}\x{ffff}]`)

// writeJSON indents as kubectl does. newline ends with the current indentation.
func writeJSON(out *bytes.Buffer, node *yaml.Node, newline string) {
	if node.Kind == yaml.ScalarNode {
		if node.Tag != "!!str" {
			out.WriteString(node.Value)
			return
		}
		quoted, _ := json.Marshal(node.Value)
		out.Write(notInYAML.ReplaceAllFunc(quoted, func(raw []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(raw)[0]) }))
		return
	}
	brackets, inner := "[]", newline+"    "
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	for i, child := range node.Content {
		switch {
		case node.Kind == yaml.MappingNode && i%2 == 1:
			out.WriteString(": ")
		case i > 0:
			out.WriteString("," + inner)
		default:
			out.WriteString(inner)
		}
		writeJSON(out, child, inner)
	}
	if len(node.Content) > 0 {
		out.WriteString(newline)
	}
	out.WriteByte(brackets[1])
}
