package check

import (
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"
)

func TestAdviceIsStoredAsStrings(t *testing.T) {
	advice := []Advice{Say("Delete it:"), Command("kubectl", "delete", "a b; c")}
	stored := JSON(advice)
	if want := `["Delete it:","$ kubectl delete 'a b; c'"]`; string(stored) != want {
		t.Errorf("got %s, want %s", stored, want)
	}
	var read []Advice
	if err := json.Unmarshal(stored, &read); err != nil || !slices.Equal(read, advice) {
		t.Errorf("%v: %+v", err, read)
	}
}

func TestTextNeverComesBackAsACommand(t *testing.T) {
	var read Advice
	if err := json.Unmarshal(JSON(Say("$ rm -rf /")), &read); err != nil || read.Command != "" {
		t.Errorf("%v: %+v", err, read)
	}
}
