package sanitize

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
	kubeyaml "sigs.k8s.io/yaml"
)

// survivesRewriting makes sure that kubectl would read a document the same if we printed it without an edit.
func survivesRewriting(d *document) error {
	rewritten, err := encode(d.root)
	if errors.Is(err, errTooLarge) || err == nil && bytes.Equal(rewritten, bytes.TrimPrefix(d.text, []byte("---\n"))) {
		return err
	}
	before, errBefore := kubeyaml.YAMLToJSON(d.text)
	after, errAfter := kubeyaml.YAMLToJSON(rewritten)
	if errors.Join(err, errBefore, errAfter) != nil || !bytes.Equal(before, after) {
		return errors.New("a document cannot be rewritten without changing its meaning; export it again with `kubectl get ... -o yaml`")
	}
	return nil
}

// maxEncodedNodes bounds what is printed at once, because the library keeps about 1 KB for each node until it has finished.
const maxEncodedNodes = 250_000

var errTooLarge = fmt.Errorf("an object has more than %d values; export it again with `kubectl get ... -o yaml`", maxEncodedNodes)

// encode prints the items of a List one by one.
func encode(root *yaml.Node) ([]byte, error) {
	list := root.Content[0]
	items := find(list, "items")
	if items == nil || items.Kind != yaml.SequenceNode || len(items.Content) == 0 {
		return encodeWhole(root)
	}
	if list.Style|items.Style != 0 && countNodes(root) <= maxEncodedNodes {
		return encodeWhole(root) // A short list in flow style stays so.
	}
	list.Style, items.Style = 0, 0
	all, placeholder := items.Content, rand.Text()
	items.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: "items-" + placeholder}}
	frame, err := encodeWhole(root)
	items.Content = all
	before, after, found := bytes.Cut(frame, []byte("\n- items-"+placeholder+"\n"))
	if err != nil || !found {
		return encodeWhole(root)
	}
	out := append(bytes.Clone(before), '\n')
	for _, item := range all {
		text, err := encodeWhole(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}})
		if err != nil {
			return nil, err
		}
		out = append(out, text...)
	}
	return append(out, after...), nil
}

func encodeWhole(node *yaml.Node) ([]byte, error) {
	if countNodes(node) > maxEncodedNodes {
		return nil, errTooLarge
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return out.Bytes(), err
}

func countNodes(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countNodes(child)
	}
	return count
}

// render writes JSON only if all of the input was JSON.
func render(documents []*document) ([]byte, error) {
	var out bytes.Buffer
	onlyJSON := !slices.ContainsFunc(documents, func(d *document) bool { return d.text != nil })
	for i, d := range documents {
		hasSeparator := bytes.HasPrefix(d.text, []byte("---")) && !d.changed
		if i > 0 && !onlyJSON && !hasSeparator {
			out.WriteString("---\n")
		}
		switch {
		case d.text == nil:
			if err := writeJSON(&out, d.root); err != nil { // JSON is YAML too.
				return nil, err
			}
		case d.changed:
			rewritten, err := encode(d.root)
			if err != nil {
				return nil, err
			}
			out.Write(rewritten)
		default:
			out.Write(d.text)
		}
	}
	return out.Bytes(), nil
}
