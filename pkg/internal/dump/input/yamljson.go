package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
	kubeyaml "sigs.k8s.io/yaml"
)

var (
	errTemplate    = errors.New("this is a template that has not been rendered; run `helm template` or your own tool first, and pass its output")
	templateAction = regexp.MustCompile(`(?m)(^|:|-)\s*\{\{`)
	yamlPosition   = regexp.MustCompile(`^yaml: line (\d+): `)
	marginKey      = regexp.MustCompile(`^[a-zA-Z]+:\s`)
	anchor         = regexp.MustCompile(`(^|[^\w&])&[^\s&]`)
)

// toJSON gives YAML the meaning that it has for kubectl. Its errors carry the line within the text.
func (p piece) toJSON() ([]byte, error) {
	// Vetting parses the text a second time. A batch from the middle of a long list has no trailing text.
	vetOnce := sync.OnceValue(func() error { return vet(p.text) })
	if p.hasAnchors || !p.isBatch && mayEndEarly(p.text) {
		if err := vetOnce(); err != nil {
			return nil, err
		}
	}
	if data, err := kubeyaml.YAMLToJSONStrict(p.text); err == nil {
		return data, nil
	}
	// The text is broken, or repeats a key. The two parsers blame different lines, so vetting goes first.
	if err := vetOnce(); err != nil {
		return nil, err
	}
	data, err := kubeyaml.YAMLToJSON(p.text)
	if err != nil {
		return nil, syntaxError(p.text, err)
	}
	return data, nil
}

// hasAnchor errs towards yes.
func hasAnchor(text []byte) bool { return bytes.IndexByte(text, '&') >= 0 && anchor.Match(text) }

// mayEndEarly is false for a mapping at the margin, which only
// a directive or a separator can end. The splitter has cut at each separator that follows a line feed.
func mayEndEarly(text []byte) bool {
	contains := func(part string) bool { return bytes.Contains(text, []byte(part)) }
	return !marginKey.Match(text) || slices.ContainsFunc([]string{"\n%", "\r-", "\r.", "\r%", "\u0085", "\u2028", "\u2029"}, contains)
}

// vet refuses what kubectl's library would drop in silence, or would expand without end.
func vet(text []byte) error {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if err == nil {
		if err = decoder.Decode(new(yaml.Node)); err == nil {
			err = errors.New("yaml: documents need a line with --- between them")
		}
	}
	if !errors.Is(err, io.EOF) {
		return syntaxError(text, err)
	}
	growth := 0
	return cmp.Or(measure(&document, 0, false, &growth), refuseRunTogether(&document))
}

// measure adds to growth what aliases expand to.
func measure(node *yaml.Node, depth int, inAlias bool, growth *int) error {
	if inAlias {
		*growth += len(node.Value) + 4
	}
	switch {
	case depth > maxDepth:
		return &Error{Line: node.Line, Err: fmt.Errorf("the document is nested more than %d levels deep; is this a Kubernetes file?", maxDepth)}
	case *growth > maxAliasGrowth:
		return &Error{Line: node.Line, Err: fmt.Errorf("the document's aliases expand to more than %d MiB; write the object without aliases", maxAliasGrowth>>20)}
	case node.Kind == yaml.AliasNode:
		return measure(node.Alias, depth+1, true, growth)
	}
	for _, child := range node.Content {
		if err := measure(child, depth+1, inAlias, growth); err != nil {
			return err
		}
	}
	return nil
}

func syntaxError(text []byte, err error) error {
	if at := bytes.Index(text, []byte("{{")); at >= 0 && templateAction.Match(text) {
		return &Error{Line: 1 + bytes.Count(text[:at], []byte("\n")), Err: errTemplate}
	}
	line, message := 1, err.Error()
	if position := yamlPosition.FindStringSubmatch(message); position != nil {
		line, _ = strconv.Atoi(position[1])
		message = message[len(position[0]):]
	}
	switch {
	case !utf8.Valid(text):
		return &Error{Line: line, Err: errEncoding}
	case bytes.Contains(text, []byte("\u00a0")):
		message += "; the text has no-break spaces, which often come from a web page, so replace them with normal spaces"
	case bytes.Contains(text, []byte("\n\t")):
		message += "; indent with spaces, not tabs"
	}
	return &Error{Line: line, Err: fmt.Errorf("not valid YAML: %s", strings.TrimPrefix(message, "yaml: "))}
}
