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

// decodeJSONList holds one item's text at a time, because a page of Calico's blocks can be 50 MB.
// known is nil for a kubelet's pods, which are not the API's.
func (s *Source) decodeJSONList(body io.Reader, kind *state.Kind, known finder, onMeta func(metav1.ListMeta)) ([]state.Object, error) {
	sharer := state.NewSharer()
	decodeItem := jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, object *state.Object) error {
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if *object = known.inJSON(item); *object != nil {
			return nil
		}
		if *object, err = s.decodeJSON(item, kind); err == nil {
			sharer.Share(*object)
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
		return nil, unusable
	}
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(list.Kind, "List") {
		return nil, fmt.Errorf("the reply is not a %sList", kind.Name)
	}
	onMeta(list.Metadata)
	return list.Items, nil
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
