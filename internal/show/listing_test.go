package show

import (
	"math"
	"strings"
	"testing"
	"time"
)

func written(t *testing.T, l *Listing, format string) string {
	t.Helper()
	var out strings.Builder
	if err := l.Write(&out, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestListingInEachFormat(t *testing.T) {
	l := NewListing("name", "lastSeen", "memoryBytes", "celsius", "labels")
	if got := written(t, l, AsJSON); got != "[]\n" {
		t.Errorf("no rows gave %q", got)
	}
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 3600))
	l.Add(String("温度"), Time(at), Int(2048).Shown(Bytes(2048)), Float(-3.5), Labels(map[string]string{"b": "2", "a": "1"}))
	l.Add(String("=1\n\u202e"), Time(time.Time{}), Cell{}, Float(math.Inf(1)), Labels(nil))
	for format, want := range map[string]string{
		AsTable: `NAME        LAST SEEN            MEMORY   CELSIUS  LABELS
温度        2026-03-01 12:00:00  2.0 KiB  -3.5     a=1,b=2
=1\n\u202e  -                    -        +Inf     -
`,
		AsCSV: `name,lastSeen,memoryBytes,celsius,labels
温度,2026-03-01T11:00:00Z,2048,-3.5,"a=1,b=2"
'=1\n\u202e,,,'+Inf,
`,
		AsJSON: `[
  {"name":"温度","lastSeen":"2026-03-01T11:00:00Z","memoryBytes":2048,"celsius":-3.5,"labels":{"a":"1","b":"2"}},
  {"name":"=1\n\u202e","lastSeen":null,"memoryBytes":null,"celsius":"+Inf","labels":{}}
]
`,
	} {
		if got := written(t, l, format); got != want {
			t.Errorf("%s is\n%s\nwant\n%s", format, got, want)
		}
	}
}

func TestTextIsNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"pi-7": "pi-7", "a=b": "a=b", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)",
		"  =1": "'  =1", "\t=1": `\t=1`, "\r=1": `\r=1`, "＝1": "'＝1", "a;=1;b": "a;'=1;b", `a;"=1`: `a;'"=1`,
	} {
		if got := String(text).field; got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
