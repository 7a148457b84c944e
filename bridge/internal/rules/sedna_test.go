package rules

import (
	"fmt"
	"testing"
)

// stockWorker is the report that the agent makes of a joint inference worker's message.
func stockWorker(all, hard int, more string) string {
	totals := fmt.Sprintf(`"inferenceNumber":%d,"hardExampleNumber":%d`, all, hard)
	return ` {"counters":{` + totals + `},"status":{"phase":"inference","ownerInfo":{"startTime":"2026-03-01 11:00:00",` +
		`"updateTime":"2026-03-01 11:00:30","uploadCloudRatio":0.9,` + totals + more + `}}}`
}

func TestSedna(t *testing.T) {
	const running = ` {"status":{"phase":"inference","status":"running"}}`
	const before = `metrics: [{key: kept, value: "1"}]`
	examples := []example{{
		name:    "totals add up, stale ones too, and the ratio follows",
		reports: []string{"a/w1" + stockWorker(1000000, 100000, ""), "a/w2" + stockWorker(2000000, 400000, ""), "b!" + stockWorker(1000000, 500000, `,"gone":1`)},
		want:    `metrics: [{key: hardExampleNumber, value: "1000000"}, {key: inferenceNumber, value: "4000000"}, {key: uploadCloudRatio, value: "0.25"}]`,
	}, {
		name: "no inference yet", reports: []string{"a" + stockWorker(0, 0, "")},
		want: `metrics: [{key: hardExampleNumber, value: "0"}, {key: inferenceNumber, value: "0"}, {key: uploadCloudRatio, value: "0"}]`,
	}, {
		name: "numbers average, and the lowest device gives the rest", object: "status: {" + before + "}", written: []string{"metrics/kept"},
		reports: []string{
			`a {"status":{"ownerInfo":{"ms":"n/a","model":"<v1>","shape":[1, 2],"warm":true,"void":null}}}`,
			`b {"status":{"ownerInfo":{"ms":10,"model":"v2"}},"counters":{"bytes":3}}`,
			`c {"metrics":{"ms":15},"counters":{"bytes":4}}`,
		},
		want: `metrics: [{key: bytes, value: "7"}, {key: model, value: <v1>}, {key: ms, value: "12.5"}, {key: shape, value: "[1,2]"},
			{key: void, value: "null"}, {key: warm, value: "true"}]`,
	}, {
		name: "the annotation says otherwise", object: `metadata: {annotations: {outvane.dev/combine: " queue = sum,inferenceNumber=max, ms=median,"}}`,
		reports: []string{"a" + stockWorker(30, 5, `,"queue":1`), "b" + stockWorker(10, 5, `,"queue":2`)},
		want: `metrics: [{key: hardExampleNumber, value: "10"}, {key: inferenceNumber, value: "30"}, {key: queue, value: "3"},
			{key: uploadCloudRatio, value: "0.25"}]`,
		warnings: []string{`InvalidAnnotation: Ignored "ms=median" in the annotation outvane.dev/combine`},
	}, {
		name: "no ownerInfo leaves our metrics alone", object: "status: {" + before + "}", written: []string{"metrics"},
		reports: []string{"a" + running}, want: before,
	}, {
		name: "and another writer's", object: "status: {" + before + "}", reports: []string{"a" + running}, want: before,
	}, {
		name: "whose keys stay beside ours", object: "status: {" + before + "}", reports: []string{`a {"metrics":{"fps":2}}`},
		want: `metrics: [{key: kept, value: "1"}, {key: fps, value: "2"}]`,
	}, {
		name: "but not a stale device's", object: "status: {" + before + "}", written: []string{"metrics"},
		reports: []string{"a" + running, "b! {}"},
	}, {
		name: "a failed worker", object: `status: {active: 2, conditions: [{type: Running, status: "True"}]}`,
		reports: []string{"a" + running, `b/w1 {"status":{"phase":"inference","status":"failed"}}`},
		want: `{active: 2, conditions: [{type: Running, status: "True"},
			{type: WorkerFailed, status: "True", reason: WorkerFailed, message: "These workers say that they failed: b/w1 (inference)"}]}`,
	}, {
		name: "that recovers", object: `status: {conditions: [{type: WorkerFailed, status: "True"}]}`, reports: []string{"b/w1" + running},
	}, {
		name: "unreadable", reports: []string{`a {"metrics":{"ms":1}}`, `b {"status":{"ownerInfo":[1]}}`},
		want: `metrics: [{key: ms, value: "1"}]`, warnings: unreadable("status.ownerInfo: found array: use an object"),
	}}
	for _, rule := range []Rule{builtin("JointInferenceService"), builtin("FeatureExtractionService")} {
		t.Run(rule.Kind.Kind, func(t *testing.T) { runExamples(t, rule, examples) })
	}
}
