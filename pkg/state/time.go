package state

import (
	"fmt"
	"strings"
	"time"
)

// Time is a Unix time in microseconds, a third the size of time.Time. Zero means unset.
type Time int64

// At converts a time.Time.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMicro())
}

// Std converts to a time.Time in UTC.
func (t Time) Std() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Sub returns t-earlier.
func (t Time) Sub(earlier Time) time.Duration { return t.Std().Sub(earlier.Std()) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

func (t Time) String() string {
	if t == 0 {
		return "an unknown time"
	}
	return t.Std().Format(time.RFC3339)
}

// MarshalJSON writes RFC 3339.
func (t Time) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return t.Std().MarshalJSON()
}

// UnmarshalJSON reads RFC 3339 or null, and what YAML libraries turn RFC 3339 into.
func (t *Time) UnmarshalJSON(data []byte) error {
	// The collector of Longhorn and Harvester puts null in quotes.
	if string(data) == `"null"` {
		*t = 0
		return nil
	}
	var parsed time.Time
	err := parsed.UnmarshalJSON(data)
	for _, layout := range []string{`"2006-01-02T15:04:05Z07:00"`, `"2006-01-02T15:04:05Z0700"`, `"2006-01-02T15:04:05"`} {
		if err != nil {
			parsed, err = time.Parse(layout, strings.Replace(string(data), " ", "T", 1))
		}
	}
	if err != nil {
		return fmt.Errorf("%.40s is not a time; write it as 2030-01-31T12:00:00Z", data)
	}
	*t = At(parsed)
	return nil
}
