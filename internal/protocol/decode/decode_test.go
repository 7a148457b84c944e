package decode

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

// same requires the result that encoding/json gives.
func same[P any](t *testing.T, payload []byte) {
	t.Helper()
	var got, want P
	input := slices.Clone(payload)
	err, wantErr := Unmarshal(input, &got), json.Unmarshal(payload, &want)
	clear(input) // the result must not point into it
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s\ngot  %+v, %v\nwant %+v, %v", payload, got, err, want, wantErr)
	}
}

// recorded returns what the agents of earlier releases have sent, of one kind.
func recorded(t testing.TB, kind topics.Kind) (payloads [][]byte) {
	files, _ := filepath.Glob("../../dev/promises/testdata/releases/*/messages.txt")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(text) {
			if topic, payload, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" ")); bytes.HasSuffix(topic, []byte("/"+kind)) {
				payloads = append(payloads, payload)
			}
		}
	}
	if len(payloads) == 0 {
		t.Fatalf("no %s is recorded", kind)
	}
	return payloads
}

func TestEarlierAgentsAreReadAsBefore(t *testing.T) {
	for kind, compare := range map[topics.Kind]func(*testing.T, []byte){
		topics.KindPresence: same[topics.Presence], topics.KindState: same[topics.State], topics.KindSample: same[topics.Sample],
		topics.KindEvent: same[topics.Event], topics.KindReport: same[topics.Report],
	} {
		for _, payload := range recorded(t, kind) {
			compare(t, payload)
		}
	}
}

// fill gives a value to every field.
func fill(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC)
		return
	case *topics.ObjectRef:
		*p = topics.ObjectRef{Kind: "service", Name: "a"}
		return
	case *json.RawMessage:
		*p = []byte(`{"a":1}`)
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString("a")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

var (
	scalar    = regexp.MustCompile(`[:\[]("[^"]*"|1|true)[,}\]]`)
	oddValues = strings.Fields(`null false -1 1.0 1e2 1e999 9223372036854775808 18446744073709551616 01 NaN "" "1" "\ud800" "a\u0000\n" [] {} "2030-01-02T03:04:05+01:00"` + " \"\xff\"")
)

// everyField puts each odd value in the place of each field.
func everyField[P topics.Payload](t *testing.T) {
	var p P
	fill(reflect.ValueOf(&p).Elem())
	whole, err := topics.Encode(p)
	if err != nil {
		t.Fatal(err)
	}
	same[P](t, whole)
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(whole, &fields); err != nil {
		t.Fatal(err)
	}
	delete(fields, "certificate") // encoding/json also takes a list of numbers, which the schema does not
	for name, value := range fields {
		one := []byte(`{"` + name + `":` + string(value) + `}`)
		for _, odd := range oddValues {
			same[P](t, []byte(`{"`+name+`":`+odd+`}`))
			for _, at := range scalar.FindAllSubmatchIndex(one, -1) {
				same[P](t, slices.Concat(one[:at[2]], []byte(odd), one[at[3]:]))
			}
		}
	}
}

func TestEveryFieldTakesAndRefusesWhatEncodingJSONDoes(t *testing.T) {
	everyField[topics.Presence](t)
	everyField[topics.State](t)
	everyField[topics.Sample](t)
	everyField[topics.Event](t)
	everyField[topics.Report](t)
	everyField[topics.Assigned](t)
	for _, payload := range []string{
		``, `null`, `[]`, ` {"seq" : 1} `, `{"seq":1}x`, `{"seq":1,}`, `{"seq":1,"seq":2}`, `{"s\u0065q":1}`, `{"later":{"a":[1e999,null]}}`, `{"later":[}`,
		"{\"resourcesUsed\":{\"\xfe\":1,\"\xff\":2}}", `{"later":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
	} {
		same[topics.Sample](t, []byte(payload))
	}
}

func TestANameInAnotherCaseIsUnknown(t *testing.T) {
	if stamp, err := Valid[topics.Stamp]([]byte(`{"runId":"r","seq":1,"SEQ":"later"}`)); err != nil || stamp.Seq != 1 {
		t.Errorf("got %+v, %v", stamp, err)
	}
}

func TestRecordIsParseRecord(t *testing.T) {
	odd := [][]byte{[]byte(`{"seq":0}`), []byte(`{"event":"Rebooted"}`), []byte(`{"event":1}`), []byte(`junk`)}
	for _, line := range slices.Concat(recorded(t, topics.KindSample), recorded(t, topics.KindEvent), odd) {
		sample, event, err := Record(line)
		wantSample, wantEvent, wantErr := topics.ParseRecord(line)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual([]any{sample, event}, []any{wantSample, wantEvent}) {
			t.Errorf("%s: got %+v, %+v, %v", line, sample, event, err)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	line := recorded(b, topics.KindSample)[0]
	for name, parse := range map[string]func([]byte) (*topics.Sample, *topics.Event, error){"decode": Record, "topics": topics.ParseRecord} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := parse(line); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
