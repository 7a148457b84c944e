package promises

import (
	"bytes"
	"testing"
)

func FuzzParseMessage(f *testing.F) {
	f.Add(`outvane/v1/default/control/pi/resync {"state": true}` + "\r\n")
	f.Add("outvane/v1/default/backlog/pi AAEC")
	f.Fuzz(func(t *testing.T, line string) {
		m, err := ParseMessage(line)
		if again, _ := ParseMessage(m.String()); err == nil && (again.Topic != m.Topic || !bytes.Equal(again.Payload, m.Payload)) {
			t.Errorf("%q became %q", m, again)
		}
	})
}
