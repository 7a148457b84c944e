package rules

import "testing"

func TestServiceProfileDescriptor(t *testing.T) {
	const writing = "metadata: {annotations: {outvane.dev/write-indicators: 'true'}}\n"
	const cpi = `systemIndicator: [{name: cpi}]`
	reading := func(list string) string { return ` {"status":{"businessStatus":[` + list + `]}}` }
	documented := " " + manual("Katalyst")[0]
	examples := []example{{
		name:   "each device has one vote, and others' names stay",
		object: `status: {businessStatus: [{name: z, current: 1}, {name: ms, current: 9}, {name: old, current: 2}]}`, written: []string{"businessStatus/old"},
		reports: []string{
			"a/x" + reading(`{"name":"ms","current":0},{"name":"idle"}`), "a/y" + reading(`{"name":"ms","current":2}`),
			"b" + reading(`{"name":"ms","current":0}`), "c" + reading(`{"name":"ms","current":5},{"name":"ms","current":0}`),
			"d!" + reading(`{"name":"ms","current":100}`),
		},
		want: `businessStatus: [{name: z, current: 1}, {name: ms, current: 0.33333334}]`,
	}, {
		name: "within float32",
		reports: []string{
			"a" + reading(`{"name":"ms","current":3e38}`), "b" + reading(`{"name":"ms","current":1e300}`), "c" + reading(`{"name":"ms","current":3e38}`),
		},
		want: `businessStatus: [{name: ms, current: 3.0e+38}]`, warnings: unreadable("status.businessStatus[0].current: found 1e+300"),
	}, {
		name: "indicators need the annotation", reports: []string{"a" + documented}, want: `businessStatus: [{name: RPCLatency, current: 41.5}]`,
	}, {
		name: "the lowest device wins", object: writing + "spec: {businessIndicator: [{name: theirs}]}",
		reports: []string{"a" + documented, `b {"indicators":{"businessIndicator":[{"name":"RPCLatency"}],"systemIndicator":[{"name":"cpi","unknown":1}],
			"extendedIndicator":[{"name":"Memory","baselinePercent":0,"indicators":{"limit":9223372036854775807}}]}}`},
		want: `businessStatus: [{name: RPCLatency, current: 41.5}]`,
		wantSpec: `{businessIndicator: [{name: theirs}, {name: RPCLatency, indicators: [{indicatorLevel: UpperBound, value: 80}]}], ` + cpi + `,
			extendedIndicator: [{name: Memory, baselinePercent: 0, indicators: {limit: 9223372036854775807}}]}`,
	}, {
		name: "ours stay while a report is stale", object: writing + "spec: {" + cpi + "}", written: []string{"systemIndicator/cpi"}, reports: []string{"a! {}"},
	}, {
		name: "and go when no longer reported", object: writing + "spec: {" + cpi + "}", written: []string{"systemIndicator/cpi"}, reports: []string{"a {}"}, wantSpec: "{}",
	}, {
		name: "or with the annotation", object: "spec: {" + cpi + "}", written: []string{"systemIndicator/cpi"}, reports: []string{"a! {}"}, wantSpec: "{}",
	}}
	for indicators, field := range map[string]string{
		`{"businessIndicator":[{}]}`:                                       "businessIndicator: found the name",
		`{"systemIndicator":[{"name":"x","indicators":[{"value":1}]}]}`:    "systemIndicator[0].indicators[0]: found only a part",
		`{"systemIndicator":[{"name":"x","indicators":[{"value":1e39}]}]}`: "systemIndicator.indicators.value: found number 1e39: use a number that fits 32 bits",
		`{"extendedIndicator":[{"name":"x","baselinePercent":101}]}`:       "extendedIndicator[0].baselinePercent: found 101",
		`{"extendedIndicator":[{"name":"x","indicators":[]}]}`:             "extendedIndicator.indicators: found array: use an object",
	} {
		examples = append(examples, example{name: indicators, object: writing, reports: []string{`b {"indicators":` + indicators + `}`}, warnings: unreadable("indicators." + field)})
	}
	runExamples(t, builtin("ServiceProfileDescriptor"), examples)
}

func TestAnOperatorsIndicatorIsOverwrittenButNeverRemoved(t *testing.T) {
	rule := builtin("ServiceProfileDescriptor")
	object := newObject(`{metadata: {annotations: {outvane.dev/write-indicators: "true"}}, spec: {extendedIndicator: [{name: z, baselinePercent: 1}]}}`)
	out := rule.Apply(object, input(`a {"indicators":{"extendedIndicator":[{"name":"z","baselinePercent":2},{"name":"new"}]}}`))
	equal(t, "written", []string{"extendedIndicator/new"}, out.OwnedEntries)
	rule.Clear(object, out.OwnedEntries)
	equal(t, "spec", fields(`extendedIndicator: [{name: z, baselinePercent: 2}]`), get[map[string]any](object, "spec"))
}
