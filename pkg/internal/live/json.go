package live

import (
	"errors"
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

// decodeAPIList decodes only the versions that are not known. The finder may be nil.
func (s *Source) decodeAPIList(body io.Reader, kind *state.Kind, known finder, onMeta func(metav1.ListMeta)) ([]state.Object, error) {
	sharer := state.NewSharer()
	objects, meta, err := decodeJSONList(body, kind, func(item []byte) (state.Object, error) {
		if object := known.inJSON(item); object != nil {
			return object, nil
		}
		object, err := s.decodeJSON(item, kind)
		if err == nil {
			sharer.Share(object)
		}
		return object, err
	})
	if err == nil {
		onMeta(meta)
	}
	return objects, err
}

// decodeJSONList holds one item's text at a time, because a page of Calico's blocks can be 50 MB.
func decodeJSONList(body io.Reader, kind *state.Kind, decode func(item []byte) (state.Object, error)) ([]state.Object, metav1.ListMeta, error) {
	decodeItem := jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, record *state.Object) error {
		item, err := decoder.ReadValue()
		if err == nil {
			*record, err = decode(item)
		}
		return err
	})
	var list struct {
		Kind     string          `json:"kind"`
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []state.Object  `json:"items"`
	}
	err := jsonv2.UnmarshalRead(body, &list, jsonv2.WithUnmarshalers(decodeItem), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if unusable, ok := errors.AsType[permanent](err); ok {
		return nil, list.Metadata, unusable
	}
	if err != nil {
		return nil, list.Metadata, err
	}
	if !strings.HasSuffix(list.Kind, "List") {
		return nil, list.Metadata, fmt.Errorf("the reply is not a %sList", kind.Name)
	}
	return list.Items, list.Metadata, nil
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

func (s *Source) decodeJSON(data []byte, kind *state.Kind) (state.Object, error) {
	object := kind.New()
	if err := json.Unmarshal(data, object); err != nil {
		return nil, permanent{fmt.Errorf("%s %s: %w", kind.Name, object.Metadata().Key(), err)}
	}
	s.options.Schema.Prune(object)
	return object, nil
}
