package topics

import (
	"strconv"
	"strings"
	"testing"
)

func TestProgramsValuesAreChecked(t *testing.T) {
	many := func(n int, item func(i string) string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = item(strconv.Itoa(i))
		}
		return strings.Join(items, ",")
	}
	report := func(rest string) string { return `"reports":[{"object":"job.batch/a/j","source":"s",` + rest + `}]` }
	metric := func(table string) string { return `"scrapes":[{"job":"j","up":true,"metrics":{"m":` + table + `}}]` }
	const peak = `{"metric":"m","value":1,"ageMillis":5}`
	for _, c := range [][2]string{
		{report(`"metrics":{"m":1},"counters":{"n":2},"tally":{"id":"t","last":{"n":1}},"peaks":[` + peak + `]`), ""},
		{metric(`{"labels":["é"],"series":[["","NaN"],["x","-Inf"]]}`), ""},
		{report(`"metrics":{}`), "reports: an entry has no value"},
		{report(`"metrics":{"m":1}},{"object":"job.batch/a/j","source":"s","metrics":{"n":1}`), "comes twice"},
		{report(`"metrics":{` + many(257, func(i string) string { return `"` + i + `":1` }) + `}`), "reports: there are over 256"},
		{report(`"peaks":[` + peak + `,` + peak + `]`), "reports: peaks: the ages"},
		{report(`"peaks":[{"metric":"m","value":1,"ageMillis":-5}]`), "reports: peaks: the ages"},
		{`"reports":[{"source":"s","metrics":{"m":1}}]`, "reports: object: is missing"},
		{`"reportValuesOmitted":-1`, "reportValuesOmitted:"},
		{`"scrapes":[{"job":"j"},{"job":"j"}]`, "scrapes: job: j comes twice"},
		{`"scrapes":[{"job":"outvane-bridge","up":true}]`, "scrapes: job:"},
		{`"scrapes":[{"job":"j","up":true,"ageMillis":-1}]`, "scrapes: ageMillis:"},
		{`"scrapes":[{"job":"j","metrics":{"m":{"series":[["1"]]}}}]`, "only a target that is up"},
		{`"scrapes":[` + many(17, func(i string) string { return `{"job":"` + i + `"}` }) + `]`, "scrapes: there are over 16"},
		{metric(`{"series":[[]]}`), "a row must have"},
		{metric(`{"series":[["one"]]}`), "is not a number"},
		{metric(`{"series":[["1"],["2"]]}`), "two rows have the same labels"},
		{metric(`{"labels":["a","a"],"series":[["1","2","3"]]}`), "comes twice"},
		{metric(`{"labels":[""],"series":[["1","2"]]}`), "must be 1 to 256 bytes"},
		{metric(`{"labels":["a"],"series":[["` + strings.Repeat("x", 1025) + `","2"]]}`), "longer than 1024"},
		{metric(`{"labels":["a"],"series":[` + many(2001, func(i string) string { return `["` + i + `","1"]` }) + `]}`), "over 2000 series"},
	} {
		_, _, err := ParseRecord([]byte(`{"runId":"r","seq":1,` + c[0] + `}`))
		if (err == nil) != (c[1] == "") || err != nil && !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.100s: got %v, want %q", c[0], err, c[1])
		}
	}
}
