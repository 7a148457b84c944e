package series

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// fullRecord has every reading.
func fullRecord(t testing.TB) history.Record {
	t.Helper()
	record := history.Record{Device: "pi", Reports: []topics.Report{report("web", 0)}}
	record.Reports[0].Metrics = map[string]float64{"fps": 29.5}
	record.Reports[0].Counters = map[string]float64{"frames": 900}
	if err := json.Unmarshal([]byte(readFile(t, "testdata/sample.json")), &record.Sample); err != nil {
		t.Fatal(err)
	}
	return record
}

// newerConditions are the built-in ones that testdata/sample.prom does not know, so that adding one changes no test.
func newerConditions(t *testing.T) (names []string) {
	for name := range builtin {
		if !strings.Contains(readFile(t, "testdata/sample.prom"), `condition="`+name+`"`) {
			names = append(names, name)
		}
	}
	return names
}

func report(name string, metrics int) topics.Report {
	r := topics.Report{Object: topics.ObjectRef{Kind: "deployment.apps", Namespace: "shop", Name: name}}
	r.Metrics = map[string]float64{}
	for i := range metrics {
		r.Metrics[fmt.Sprint("m", i)] = float64(i)
	}
	return r
}

// values returns a record's points by series, as in "condition condition=Ready",
// and checks what must hold for any record.
func values(t *testing.T, record history.Record) map[string]float64 {
	t.Helper()
	got := map[string]float64{}
	for p := range Points("f", record) {
		key := strings.TrimPrefix(p.Name, prefix)
		for i, l := range p.Labels {
			if l.Value == "" || len(l.Value) > maxLabelBytes || !utf8.ValidString(l.Value) || strings.ContainsFunc(l.Value, unicode.IsControl) {
				t.Errorf("%s has the label %s=%q", p.Name, l.Name, l.Value)
			}
			if i > 0 && p.Labels[i-1].Name >= l.Name {
				t.Errorf("%s has labels out of order: %v", p.Name, p.Labels)
			}
			if l.Name != "fleet" && l.Name != "device" {
				key += " " + l.Name + "=" + l.Value
			}
		}
		if _, twice := got[key]; twice {
			t.Errorf("%s has two points", key)
		}
		got[key] = p.Value
	}
	return got
}

func withPrefix(all map[string]float64, start string) map[string]float64 {
	maps.DeleteFunc(all, func(key string, _ float64) bool { return !strings.HasPrefix(key, start) })
	return all
}

func TestEveryFieldOfASampleShows(t *testing.T) {
	// These place a record, or steer the protocol; they measure nothing.
	unmeasured := map[string]bool{"RunID": true, "BootID": true, "MonotonicMillis": true, "DelayMillis": true, "Digests": true, "Brief": true}
	// These are sentences for people, beside Failing and Up.
	unmeasured["Warning"], unmeasured["Error"] = true, true
	record := fullRecord(t)
	unmeasured["Programs"] = true // its parts mean nothing one by one, so it has tests of its own

	var change func(path string, v reflect.Value)
	change = func(path string, v reflect.Value) {
		other := reflect.Zero(v.Type())
		switch kind := v.Kind(); {
		case kind == reflect.Pointer:
			if v.IsNil() { // a reading that is newer than testdata/sample.json
				v.Set(reflect.New(v.Type().Elem()))
			}
			change(path, v.Elem())
			return
		case kind == reflect.Slice:
			if v.Len() == 0 {
				v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			}
			change(path, v.Index(0))
			return
		case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for field, value := range v.Fields() {
				if !unmeasured[field.Name] {
					change(path+"."+field.Name, value)
				}
			}
			return
		case kind == reflect.Bool:
			other = reflect.ValueOf(!v.Bool())
		case kind == reflect.String:
			other = reflect.ValueOf("Other").Convert(v.Type())
		case v.IsZero() && (v.CanInt() || v.CanUint() || v.CanFloat()):
			other = reflect.ValueOf(1).Convert(v.Type())
		}
		before, original := values(t, record), reflect.ValueOf(v.Interface())
		v.Set(other)
		if maps.Equal(before, values(t, record)) {
			t.Errorf("%s changes no series: give it a tag gauge or counter, or a column in table.go", path)
		}
		v.Set(original)
	}
	change("Sample", reflect.ValueOf(record.Sample))
}

func TestWhatCannotBeEvaluatedIsNeverZero(t *testing.T) {
	sample := &topics.Sample{Conditions: []string{topics.ThermalPressure}, UnknownConditions: []string{topics.ThermalPressure, topics.ClockUnsynchronized}}
	want := map[string]float64{
		"condition condition=Ready": 0, "condition condition=BufferPressure": 0,
		"condition condition=CertificateExpiring": 0, "condition condition=HistoryRefused": 0,
		"condition condition=ThermalPressure": 1, "condition_unknown condition=ThermalPressure": 1,
		"condition_unknown condition=ClockUnsynchronized": 1,
	}
	got := withPrefix(values(t, history.Record{Device: "pi", Sample: sample}), "condition")
	for _, name := range newerConditions(t) {
		delete(got, "condition condition="+name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAMissingReadingIsAbsent(t *testing.T) {
	sample := &topics.Sample{Readings: topics.Readings{GPUs: []topics.GPU{{UUID: "g", Fault: "fell off the bus"}}}}
	got := values(t, history.Record{Device: "pi", Sample: sample})
	maps.DeleteFunc(got, func(key string, _ float64) bool {
		return strings.HasPrefix(key, "sample_") || strings.HasPrefix(key, "records_") || strings.HasPrefix(key, "condition ")
	})
	want := map[string]float64{"gpu_driver_fault": 0, "gpu_fault gpu=g": 1}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEvents(t *testing.T) {
	const at = 1700000000.123
	for name, c := range map[string]struct {
		event topics.Event
		want  map[string]float64
	}{
		"a reboot": {
			topics.Event{Type: topics.Rebooted, Message: "is no label"},
			map[string]float64{"event_timestamp_seconds event=Rebooted": at},
		},
		"a built-in condition is left to the samples": {
			topics.Event{Type: topics.ConditionChanged, Condition: &topics.Condition{Type: topics.DiskPressure, Reason: "Fine"}},
			map[string]float64{"event_timestamp_seconds condition=DiskPressure event=ConditionChanged reason=Fine status=False": at},
		},
		"so is the start of a custom one": {
			topics.Event{Type: topics.ConditionChanged, Condition: &topics.Condition{Type: "Door", Status: true}},
			map[string]float64{"event_timestamp_seconds condition=Door event=ConditionChanged status=True": at},
		},
		"its end is not": {
			topics.Event{Type: topics.ConditionChanged, Condition: &topics.Condition{Type: "Door"}},
			map[string]float64{"event_timestamp_seconds condition=Door event=ConditionChanged status=False": at, "condition condition=Door": 0},
		},
	} {
		c.event.Time = time.Unix(1700000000, 123456789)
		if diff := cmp.Diff(c.want, values(t, history.Record{Device: "pi", Event: &c.event})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestSensorsOfOneNameKeepTheirReadings(t *testing.T) {
	sample := &topics.Sample{}
	for i, name := range []string{"cpu", "cpu#2", "cpu", "cpu", ""} {
		sample.Temperatures = append(sample.Temperatures, topics.Temperature{Sensor: name, Celsius: float64(i)})
	}
	want := map[string]float64{
		"temperature_celsius sensor=cpu": 0, "temperature_celsius sensor=cpu#2": 1, "temperature_celsius sensor=cpu#3": 2,
		"temperature_celsius sensor=cpu#4": 3, "temperature_celsius sensor=unnamed": 4,
	}
	if diff := cmp.Diff(want, withPrefix(values(t, history.Record{Device: "pi", Sample: sample}), "temperature")); diff != "" {
		t.Error(diff)
	}
}

func TestReportsPastTheLimitAreCounted(t *testing.T) {
	record := history.Record{Device: "pi", Sample: &topics.Sample{}, Reports: []topics.Report{report("greedy", 1000), report("modest", 3)}}
	got := values(t, record)
	if omitted := got["report_values_omitted"]; omitted != 1003-topics.MaxReportValues {
		t.Errorf("%v values are said to be omitted", omitted)
	}
	if n := len(withPrefix(got, "report_metric")); n != topics.MaxReportValues {
		t.Errorf("got %d series, want %d", n, topics.MaxReportValues)
	}
	if got["report_metric metric=m2 object=deployment.apps/shop/modest source=default"] != 2 {
		t.Error("the greedy report crowded out the modest one")
	}
	record.Reports[0], record.Reports[1] = record.Reports[1], record.Reports[0]
	if !maps.Equal(got, withPrefix(values(t, record), "report_metric")) {
		t.Error("the choice depends on the order of the reports")
	}
}

func TestPointsStopsWhenAsked(t *testing.T) {
	calls := 0
	Points("f", fullRecord(t))(func(Point) bool { calls++; return false })
	if calls != 1 {
		t.Errorf("yielded %d points", calls)
	}
}

func FuzzDeviceText(f *testing.F) {
	long := strings.Repeat("é", 400)
	f.Add("same", "same")
	f.Add("", "unnamed")
	f.Add("\xff", "\xfe")
	f.Add("a\"}\nfake 1", "\x1b[2J")
	f.Add(long+"a", long+"b")
	f.Add(long, long)
	f.Fuzz(func(t *testing.T, a, b string) {
		record := history.Record{Device: "pi", Sample: &topics.Sample{Conditions: []string{a, b, a}}}
		s := record.Sample
		s.ResourcesUsed = map[string]float64{a: 1, b: 2}
		s.Buffer.DroppedBy = map[topics.DropReason]uint64{topics.DropReason(a): 1, topics.DropReason(b): 2}
		for _, text := range []string{a, b, a} {
			s.Filesystems = append(s.Filesystems, topics.Filesystem{Mount: text})
			s.GPUs = append(s.GPUs, topics.GPU{UUID: text, ThrottleReasons: s.Conditions})
			r := report(text, 0)
			r.Source, r.Metrics, r.Counters = b, s.ResourcesUsed, s.ResourcesUsed
			record.Reports = append(record.Reports, r)
		}
		got := values(t, record)
		if !maps.Equal(got, values(t, record)) {
			t.Error("the same record gave other points")
		}
		if n := len(withPrefix(got, "filesystem_total_bytes")); n != 3 {
			t.Errorf("three file systems gave %d series", n)
		}
		scrape(t, record)
		values(t, history.Record{Device: "pi", Event: &topics.Event{Type: topics.EventType(a), Condition: &topics.Condition{Type: b, Reason: a}}})
	})
}
