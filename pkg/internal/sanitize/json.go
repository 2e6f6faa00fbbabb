package sanitize

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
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

// writeJSON indents as kubectl does.
func writeJSON(out *bytes.Buffer, root *yaml.Node) error {
	var plain bytes.Buffer
	encoder := jsontext.NewEncoder(&plain, jsontext.WithIndent("    "), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
	if err := encodeNode(encoder, root); err != nil {
		return err
	}
	out.Write(notInYAML.ReplaceAllFunc(plain.Bytes(), func(raw []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(raw)[0]) }))
	return nil
}

func encodeNode(encoder *jsontext.Encoder, node *yaml.Node) error {
	begin, end := jsontext.BeginArray, jsontext.EndArray
	switch {
	case node.Tag == "!!str":
		return encoder.WriteToken(jsontext.String(node.Value))
	case node.Kind == yaml.ScalarNode:
		return encoder.WriteValue(jsontext.Value(node.Value))
	case node.Kind == yaml.MappingNode:
		begin, end = jsontext.BeginObject, jsontext.EndObject
	}
	err := encoder.WriteToken(begin)
	for _, child := range node.Content {
		err = cmp.Or(err, encodeNode(encoder, child))
	}
	return cmp.Or(err, encoder.WriteToken(end))
}
