package series

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// programPoints returns the points that programs add to a sample, each with its time from the sample's.
func programPoints(t *testing.T, programs string, live ...topics.Report) (got []string) {
	t.Helper()
	sample, _, err := topics.ParseRecord([]byte(`{"runId":"r","seq":1,"time":"2030-01-01T00:00:00Z",` + programs + `}`))
	if err != nil {
		t.Fatal(err)
	}
	for p := range Points("f", history.Record{Device: "pi", Sample: sample, Reports: live}) {
		if strings.HasPrefix(p.Name, prefix) && !strings.HasPrefix(p.Name, prefix+"report_") {
			continue
		}
		line := strings.TrimPrefix(p.Name, prefix)
		for _, l := range p.Labels {
			line += fmt.Sprintf(" %s=%s", l.Name, l.Value)
		}
		got = append(got, fmt.Sprint(line, " ", p.Value, " ", p.Time.Sub(sample.Time)))
	}
	return got
}

func TestScrapedSeriesKeepTheirNamesAndPoseAsNoOther(t *testing.T) {
	got := programPoints(t, `"scrapes":[{"job":"later"},{"job":"db","up":false,"reason":"Timeout","ageMillis":5},{"job":"app","up":true,"ageMillis":2000,"metrics":{
		"é.x":{"labels":["Zone","a b"],"series":[["","new\nline","NaN"],["z","","-Inf"]]},
		"disk":{"labels":["device","exported_device","fleet","job","__name__"],"series":[["sda","old","other","j","ALERTS","1e3"]]},
		"up":{"series":[["7"]]},"exported_up":{"series":[["8"]]},"ALERTS":{"series":[["1"]]},"outvane_device_up":{"series":[["1"]]}}}]`)
	want := []string{
		"up device=pi fleet=f job=db 0 -5ms",
		"up device=pi fleet=f job=app 1 -2s",
		"exported_ALERTS device=pi fleet=f job=app 1 -2s",
		"disk device=pi exported___name__=ALERTS exported_device=old exported_exported_device=sda exported_fleet=other exported_job=j fleet=f job=app 1000 -2s",
		"exported_up device=pi fleet=f job=app 8 -2s",
		"exported_outvane_device_up device=pi fleet=f job=app 1 -2s",
		"exported_exported_up device=pi fleet=f job=app 7 -2s",
		"é.x a b=new\nline device=pi fleet=f job=app NaN -2s",
		"é.x Zone=z device=pi fleet=f job=app -Inf -2s",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASamplesOwnReportValuesComeBeforeTheBridges(t *testing.T) {
	live := func(name string) topics.Report {
		r := topics.Report{Object: topics.ObjectRef{Kind: "job.batch", Namespace: "a", Name: name}, Source: "s"}
		r.Metrics, r.Counters = map[string]float64{"fps": 1}, map[string]float64{"n": 2}
		return r
	}
	const reports = `"reportValuesOmitted":4,"reports":[
		{"object":"job.batch/a/whole","source":"s","metrics":{"fps":30},"counters":{"n":9},"peaks":[{"metric":"fps","value":99,"ageMillis":1500}]},
		{"object":"job.batch/a/crashed","source":"s","metrics":{"fps":31}}]`
	want := []string{
		"report_counter_total device=pi fleet=f metric=n object=job.batch/a/whole source=s 9 0s",
		"report_metric device=pi fleet=f metric=fps object=job.batch/a/whole source=s 99 -1.5s",
		"report_metric device=pi fleet=f metric=fps object=job.batch/a/whole source=s 30 0s",
		"report_metric device=pi fleet=f metric=fps object=job.batch/a/crashed source=s 31 0s",
		"report_counter_total device=pi fleet=f metric=n object=job.batch/a/crashed source=s 2 0s",
		"report_values_omitted device=pi fleet=f 4 0s",
	}
	if diff := cmp.Diff(want, programPoints(t, reports, live("whole"), live("crashed"))); diff != "" {
		t.Error(diff)
	}
	if got := programPoints(t, `"partial":true`, live("whole")); len(got) > 0 {
		t.Errorf("a partial sample got %q, which the whole one may contradict", got)
	}
}
