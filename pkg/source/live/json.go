package live

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/wire"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// decodeJSONList holds one item's text at a time, because a page of Calico's blocks can be 50 MB.
func (s *Source) decodeJSONList(body io.Reader, kind *state.Kind, onMeta func(metav1.ListMeta)) ([]state.Object, error) {
	var objects []state.Object
	var listKind string
	var meta metav1.ListMeta
	decoder := json.NewDecoder(body)
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var field json.Token
		switch field, err = decoder.Token(); {
		case err != nil:
		case field == "items":
			objects, err = s.decodeItems(decoder, kind)
		case field == "kind":
			err = decoder.Decode(&listKind)
		case field == "metadata":
			err = decoder.Decode(&meta)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = decoder.Token() // A reply that was cut short has no closing brace.
	}
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(listKind, "List") {
		return nil, fmt.Errorf("the reply is not a %sList", kind.Name)
	}
	onMeta(meta)
	return objects, nil
}

func (s *Source) decodeItems(decoder *json.Decoder, kind *state.Kind) ([]state.Object, error) {
	switch opening, err := decoder.Token(); {
	case err != nil, opening == nil:
		return nil, err
	case opening != json.Delim('['):
		return nil, fmt.Errorf("the reply is not a %sList", kind.Name)
	}
	var objects []state.Object
	var item json.RawMessage
	sharer := wire.NewSharer()
	for decoder.More() {
		if err := decoder.Decode(&item); err != nil {
			return nil, err
		}
		object, err := s.decodeJSON(item, kind, sharer)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
		if kind.Custom() { // A kubelet's pods also come this way, and are not the API's.
			s.known.reuse(kind, objects[len(objects)-1:])
		}
	}
	_, err := decoder.Token()
	return objects, err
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
