package live

import (
	"fmt"
	"io"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/wire"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// decodeJSONList holds one item's text at a time, because a page of Calico's blocks can be 50 MB.
// known is nil for a kubelet's pods, which are not the API's.
func (s *Source) decodeJSONList(body io.Reader, kind *state.Kind, known finder, onMeta func(metav1.ListMeta)) ([]state.Object, error) {
	var objects []state.Object
	var listKind string
	var meta metav1.ListMeta
	decoder := jsontext.NewDecoder(body, json.DefaultOptionsV1())
	opening, err := decoder.ReadToken()
	if err == nil && opening.Kind() != '{' {
		return nil, fmt.Errorf("the reply is not a %sList", kind.Name)
	}
	// A reply that was cut short has no closing brace.
	for err == nil && decoder.PeekKind() != '}' {
		var field jsontext.Token
		switch field, err = decoder.ReadToken(); {
		case err != nil:
		case field.String() == "items":
			objects, err = s.decodeItems(decoder, kind, known)
		case field.String() == "kind":
			err = jsonv2.UnmarshalDecode(decoder, &listKind)
		case field.String() == "metadata":
			err = jsonv2.UnmarshalDecode(decoder, &meta)
		default:
			err = decoder.SkipValue()
		}
	}
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(listKind, "List") {
		return nil, fmt.Errorf("the reply is not a %sList", kind.Name)
	}
	onMeta(meta)
	// Reading to the end lets the connection be used again.
	_, _ = io.Copy(io.Discard, body)
	return objects, nil
}

func (s *Source) decodeItems(decoder *jsontext.Decoder, kind *state.Kind, known finder) ([]state.Object, error) {
	switch opening, err := decoder.ReadToken(); {
	case err != nil, opening.Kind() == 'n':
		return nil, err
	case opening.Kind() != '[':
		return nil, fmt.Errorf("the reply is not a %sList", kind.Name)
	}
	var objects []state.Object
	sharer := wire.NewSharer()
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		object := known.inJSON(item)
		if object == nil {
			if object, err = s.decodeJSON(item, kind, sharer); err != nil {
				return nil, err
			}
		}
		objects = append(objects, object)
	}
	_, err := decoder.ReadToken()
	return objects, err
}

// inJSON returns the known record of an item, or nil.
func (known finder) inJSON(item []byte) state.Object {
	var head struct {
		Metadata wire.Version `json:"metadata"`
	}
	if known == nil || jsonv2.Unmarshal(item, &head, jsontext.AllowDuplicateNames(true)) != nil {
		return nil
	}
	return known(head.Metadata)
}

func (s *Source) decodeJSON(data []byte, kind *state.Kind, sharer *wire.Sharer) (state.Object, error) {
	object := kind.New()
	if err := json.Unmarshal(data, object); err != nil {
		return nil, permanent{fmt.Errorf("%s %s: %w", kind.Name, object.Metadata().Key(), err)}
	}
	s.options.Schema.Prune(object)
	sharer.Share(object)
	return object, nil
}
