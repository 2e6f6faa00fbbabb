package glob

import "testing"

func TestMatches(t *testing.T) {
	for pattern, names := range map[string]map[string]bool{
		"a":       {"a": true, "ab": false},
		"*":       {"": true, "a/b": true},
		"a*a":     {"a": false, "aa": true, "a/b/a": true},
		"*:prod*": {"arn:aws:prod/eu": true, "prod": false},
	} {
		for name, want := range names {
			if Pattern(pattern).Matches(name) != want {
				t.Errorf("%q on %q: want %v", pattern, name, want)
			}
		}
	}
}
