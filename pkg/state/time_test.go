package state

import (
	"strconv"
	"testing"

	json "github.com/go-json-experiment/json/v1"
)

func TestTimesAsOtherToolsRewriteThem(t *testing.T) {
	for _, text := range []string{"2030-01-31T12:00:00Z", "2030-01-31 12:00:00+00:00", "2030-01-31T13:00:00.000+0100", "2030-01-31 12:00:00"} {
		var got Time
		if err := json.Unmarshal([]byte(strconv.Quote(text)), &got); err != nil || got.String() != "2030-01-31T12:00:00Z" {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
	if got := Time(1); json.Unmarshal([]byte(`"null"`), &got) != nil || got != 0 {
		t.Errorf("a null in quotes gave %s", got)
	}
	if err := json.Unmarshal([]byte(`"01/02/2030"`), new(Time)); err == nil {
		t.Error("an ambiguous date was accepted")
	}
}
