package state

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
)

// Items is a slice that takes 8 bytes in place of 24, for lists that are mostly empty or shared. Its zero value is empty.
type Items[T any] struct {
	_    [0]func() // With == it would compare addresses.
	list *[]T
}

// ItemsOf keeps the slice that it is given.
func ItemsOf[T any](list ...T) Items[T] { return ItemsIn(&list) }

// ItemsIn keeps the pointer that it is given. It spares a decoder the garbage of ItemsOf.
func ItemsIn[T any](list *[]T) Items[T] {
	if len(*list) == 0 {
		return Items[T]{}
	}
	return Items[T]{list: list}
}

// All returns the slice, which is shared.
func (i Items[T]) All() []T {
	if i.list == nil {
		return nil
	}
	return *i.list
}

// IsZero reports that there are no items.
func (i Items[T]) IsZero() bool { return i.list == nil }

func (i *Items[T]) shareList(s *Sharer) { share(s, &i.list) }

// MarshalJSON writes an array.
func (i Items[T]) MarshalJSON() ([]byte, error) { return json.Marshal(i.All()) }

// UnmarshalJSONFrom reads an array. Unlike UnmarshalJSON, it can say where in the object a bad value is.
func (i *Items[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var list []T
	err := jsonv2.UnmarshalDecode(in, &list)
	*i = ItemsOf(list...)
	return err
}

// UnmarshalJSON is for encoding/json, with which a plugin may decode a Meta.
func (i *Items[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, i) }
