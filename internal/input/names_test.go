package input

import (
	"regexp"
	"testing"
)

// The patterns are Kubernetes's own. Every text of up to five characters is tried, of one character from each class.
func TestNamesAreThoseThatThePatternsMatch(t *testing.T) {
	const label = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	dns, key := regexp.MustCompile(`^`+label+`(\.`+label+`)*$`), regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`)
	condition := regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	compare := func(s string) {
		got := [...]bool{IsDNS(s, 63), IsKey(s), CheckSource(s) == nil, CheckConditionName(s) == nil}
		if want := [...]bool{dns.MatchString(s), key.MatchString(s), key.MatchString(s), condition.MatchString(s)}; got != want {
			t.Fatalf("%q as a DNS name, key, source and condition: got %v, want %v", s, got, want)
		}
	}
	var grow func(string)
	grow = func(s string) {
		if compare(s); len(s) < 5 {
			for _, c := range "aZ0-_.\n" {
				grow(s + string(c))
			}
		}
	}
	grow("")
	for c := range 256 {
		compare(string([]byte{byte(c)}))
		compare(string([]byte{'a', byte(c), 'a'}))
		compare(string([]byte{'A', byte(c)}))
	}
}
