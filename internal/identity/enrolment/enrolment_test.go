package enrolment

import (
	"maps"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, uri := range []string{"outvane:labels/eu.west/7?site=lyon&spare=", "outvane:labels/f/1", "outvane:labels/f/1?a=1&a=2", "outvane:labels/f/1?a=%20"} {
		f.Add(uri)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		if l, ok := ParseLabels(uri); ok {
			if again, _ := ParseLabels(l.URI().String()); again.Fleet != l.Fleet || again.Revision != l.Revision || !maps.Equal(again.Values, l.Values) {
				t.Errorf("%+v came back as %+v", l, again)
			}
		}
	})
}

func TestOnlyValidLabelsAreRead(t *testing.T) {
	for uri, want := range map[string]bool{
		"outvane:labels/f/7?site=lyon&spare=": true, "outvane:labels/f/7": true,
		"outvane:labels/f/0": false, "outvane:labels/f": false, "spiffe://f/7": false, "": false,
		"outvane:labels/f/7?a=1&a=2": false, "outvane:labels/f/7?a=%24(id)": false,
	} {
		if l, ok := ParseLabels(uri); ok != want || ok && l.URI().String() != uri {
			t.Errorf("%q gave %+v and %t", uri, l, ok)
		}
	}
}
