package localapi

import (
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/protocol/uplink"
)

const (
	workerRoute = "POST /sedna/workers/w1/info"
	joint       = "jointinferenceservice.sedna.io/"
	workerOK    = `{"Status":200,"Message":"OK"}`

	stockMessage = `{"name": "w1", "namespace": "default", "ownerName": "sedna", "ownerKind": "jointinferenceservice",
		"kind": "inference", "results": [], "ownerInfo": {"startTime": "2026-01-01 08:00:00",
		"inferenceNumber": 40, "hardExampleNumber": 10, "uploadCloudRatio": 0.25}}`
	stockInfo   = `"ownerInfo":{"hardExampleNumber":10,"inferenceNumber":40,"startTime":"2026-01-01 08:00:00","uploadCloudRatio":0.25}}`
	stockTotals = `,"counters":{"hardExampleNumber":10,"inferenceNumber":40}}`
	stockReport = `/w1 {"status":{"phase":"inference",` + stockInfo + stockTotals
)

func TestWorkerKeepsWhatItLeavesOut(t *testing.T) {
	d := newDevice(joint + "default/helmet")
	expect(t, d.call(workerRoute, stockMessage), 200, workerOK)
	d.wantReports(t, joint+"default/helmet"+stockReport)

	for _, info := range []string{"", `,"ownerInfo":null`, `,"ownerInfo":{}`} {
		expect(t, d.call(workerRoute, `{"name":"w1","ownerName":"helmet","ownerKind":"JointInferenceService","status":"failed","new":1`+info+`}`), 200, workerOK)
		d.wantReports(t, joint+`default/helmet/w1 {"status":{"status":"failed",`+stockInfo+"}")
	}

	// A stock worker sends no status, so its next message ends the failure.
	d.failure = uplink.ErrNotDurable
	expect(t, d.call(workerRoute, stockMessage), 200, `{"Status":200`)
	d.wantReports(t, joint+"default/helmet"+stockReport)
}

func TestAWorkersNaNIsAnAbsentValue(t *testing.T) {
	d := newDevice(joint + "default/helmet")
	expect(t, d.call(workerRoute, strings.NewReplacer("0.25", "NaN", "[]", "[-Infinity]").Replace(stockMessage)), 200, workerOK)
	d.wantReports(t, joint+"default/helmet"+strings.Replace(stockReport, "0.25", "null", 1))
}

func TestUnnamedOwner(t *testing.T) {
	d := newDevice("featureextractionservice.sedna.io/default/other")
	expect(t, d.call(workerRoute, stockMessage), 200, workerOK)
	d.wantReports(t, joint+"default/sedna"+stockReport)

	for want, assigned := range map[string][]string{
		"elsewhere/a": {joint + "elsewhere/a"},
		"default/b":   {joint + "elsewhere/a", joint + "default/b"},
	} {
		d = newDevice()
		d.call(workerRoute, stockMessage)
		d.assign(1, assigned...)
		expect(t, d.call(workerRoute, stockMessage), 200, workerOK)
		d.wantReports(t, joint+want+stockReport)
	}

	d = newDevice(joint+"default/a", joint+"default/b")
	expect(t, d.call(workerRoute, stockMessage), 409, `ownerName: "sedna" could mean`)
	d.wantReports(t)
}

func TestBadWorkerMessages(t *testing.T) {
	d := newDevice()
	for _, c := range []struct{ old, new, want string }{
		{`"w1"`, `"w2"`, `name: "w2" differs`},
		{`"default"`, `"No Such"`, "namespace:"},
		{`"sedna"`, `""`, "ownerName:"},
		{`"jointinferenceservice"`, `null`, "ownerKind:"},
		{`"inference"`, `1`, "kind: must be text"},
		{`"ownerInfo"`, `"ownerinfo"`, "ownerinfo: has the wrong letter case"},
		{`40`, `"40"`, "ownerInfo.inferenceNumber: must be a finite number"},
		{`40`, `-40`, `counters: "inferenceNumber" is negative`},
		{`"startTime"`, `"a\u0000b"`, "status.ownerInfo: found the name"},
		{`0.25`, `0.`, "body: is not JSON"},
	} {
		expect(t, d.call(workerRoute, strings.Replace(stockMessage, c.old, c.new, 1)), 400, c.want)
	}
	d.wantReports(t)
}
