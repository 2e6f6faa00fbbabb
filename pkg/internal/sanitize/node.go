package sanitize

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// find returns the node at a path, or nil.
func find(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if node == nil || node.Kind != yaml.MappingNode {
			return nil
		}
		field := yaml.NewRNode(node).Field(key)
		if field == nil {
			return nil
		}
		node = field.Value.YNode()
	}
	return node
}

func textAt(node *yaml.Node, path ...string) string {
	if found := find(node, path...); found != nil && found.ShortTag() != yaml.NodeTagNull {
		return found.Value
	}
	return ""
}

// set takes a mapping. A value that is there keeps its comments.
func set(mapping *yaml.Node, key, value string) {
	node := yaml.NewStringRNode(value).YNode()
	if yaml.IsYaml1_1NonString(node) {
		node.Style = yaml.DoubleQuotedStyle
	}
	if old := find(mapping, key); old != nil {
		node.LineComment = old.LineComment
		*old = *node
	} else {
		mapping.Content = append(mapping.Content, yaml.NewStringRNode(key).YNode(), node)
	}
}

// remove drops the field at a path, and hands its comments to the object's first key.
func remove(object *yaml.Node, path ...string) bool {
	parent, key := find(object, path[:len(path)-1]...), path[len(path)-1]
	if find(parent, key) == nil {
		return false
	}
	field := yaml.NewRNode(parent).Field(key)
	notes := comments([]*yaml.Node{field.Key.YNode(), field.Value.YNode()})
	_, _ = yaml.Clear(key).Filter(yaml.NewRNode(parent)) // It fails only on what is no mapping.
	if len(notes) > 0 && len(object.Content) > 0 {
		heir := object.Content[0]
		heir.HeadComment = strings.TrimSpace(heir.HeadComment + "\n" + strings.Join(notes, "\n"))
	}
	return true
}

func comments(nodes []*yaml.Node) []string {
	var all []string
	for _, node := range nodes {
		all = append(append(all, node.HeadComment, node.LineComment, node.FootComment), comments(node.Content)...)
	}
	return slices.DeleteFunc(all, func(comment string) bool { return comment == "" })
}

// maxDepth is beyond what the ordinary reader lets through.
const maxDepth = 500

// expand writes out a tree's aliases and merges, so that an edit changes one
// place only. kyaml's DeAnchor lets the first of two keys win, and kubectl the last.
func (r *reader) expand(node *yaml.Node, depth int, inAlias bool) error {
	if r.nodes++; r.nodes > maxNodes || depth > maxDepth {
		return errTooMany
	}
	if node.Kind == yaml.AliasNode {
		*node = *node.Alias
		return r.expand(node, depth+1, true)
	}
	node.Anchor = ""
	if inAlias {
		node.Content = slices.Clone(node.Content)
	}
	for i := range node.Content {
		if inAlias {
			node.Content[i] = new(*node.Content[i])
		}
		if err := r.expand(node.Content[i], depth+1, inAlias); err != nil {
			return err
		}
	}
	switch node.Kind {
	case yaml.MappingNode:
		node.Content = lastOfEachKey(merged(node.Content))
	case yaml.ScalarNode:
		keepValue(node)
	}
	return nil
}

// merged replaces each << with the fields that it stands for. Of several sources, the first wins.
func merged(fields []*yaml.Node) []*yaml.Node {
	var all []*yaml.Node
	for field := range slices.Chunk(fields, 2) {
		switch key, value := field[0], field[1]; {
		case key.ShortTag() != yaml.MergeTag:
			all = append(all, key, value)
		case value.Kind == yaml.SequenceNode:
			for _, source := range slices.Backward(value.Content) {
				all = append(all, source.Content...)
			}
		default:
			all = append(all, value.Content...)
		}
	}
	return all
}

func lastOfEachKey(fields []*yaml.Node) []*yaml.Node {
	var kept []*yaml.Node
	position := map[[2]string]int{}
	for i := 0; i+1 < len(fields); i += 2 {
		key := [2]string{fields[i].ShortTag(), fields[i].Value}
		if at, repeated := position[key]; repeated {
			kept[at+1] = fields[i+1]
		} else {
			position[key], kept = len(kept), append(kept, fields[i], fields[i+1])
		}
	}
	return kept
}

// keepValue avoids the styles in which the library prints another value than it has read.
func keepValue(scalar *yaml.Node) {
	blockStyles := yaml.FoldedStyle | yaml.LiteralStyle
	switch {
	case scalar.ShortTag() == yaml.NodeTagNull && scalar.Value == "":
		scalar.Value = "null"
	case !strings.Contains(scalar.Value, "\n") && scalar.Style&blockStyles == 0:
	case strings.TrimLeft(scalar.Value, " \t\n") == scalar.Value && !strings.HasSuffix(scalar.Value, "\n\n") && scalar.Style&blockStyles != 0:
		scalar.Style = scalar.Style&yaml.TaggedStyle | yaml.LiteralStyle
	default:
		scalar.Style = scalar.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
}
