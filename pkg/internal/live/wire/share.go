package wire

import "reflect"

// Lists are sorted by name, so the pods of a workload are neighbours, and a short memory is enough.
const (
	rememberedParts   = 1 << 10
	rememberedStrings = 1 << 15
)

// common is what recent records had, for the next to share.
type common struct {
	strings map[string]string
	// parts are found by their protobuf, which saves decoding them.
	parts map[partKey]reflect.Value
	alike alike
}

type partKey struct {
	field *field
	bytes string
}

func newCommon() common {
	return common{strings: map[string]string{}, parts: map[partKey]reflect.Value{}, alike: alike{}}
}

// share returns one copy of a string that many records repeat.
func (c *common) share(text []byte) string {
	if shared, ok := c.strings[string(text)]; ok {
		return shared
	}
	return c.shareString(string(text))
}

func (c *common) shareString(text string) string {
	if shared, ok := c.strings[text]; ok {
		return shared
	}
	if len(c.strings) == rememberedStrings {
		clear(c.strings)
	}
	c.strings[text] = text
	return text
}

// remember copies the slice header or pointer, because pruning may yet replace the record's own.
func (c *common) remember(key partKey, part reflect.Value) {
	if len(c.parts) == rememberedParts {
		clear(c.parts)
	}
	c.parts[key] = reflect.ValueOf(part.Interface())
}
