package schemas_test

import (
	"encoding"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outvane/outvane/topics"
)

// node is the part of a schema that a Go type also states.
type node struct {
	Type                 string
	Required             []string
	Properties           map[string]node
	Items                *node
	AdditionalProperties *node
}

func TestSchemasHaveTheShapeOfTheGoTypes(t *testing.T) {
	for kind, goType := range map[topics.Kind]reflect.Type{
		topics.KindPresence: reflect.TypeFor[topics.Presence](), topics.KindState: reflect.TypeFor[topics.State](),
		topics.KindSample: reflect.TypeFor[topics.Sample](), topics.KindEvent: reflect.TypeFor[topics.Event](),
		topics.KindReport: reflect.TypeFor[topics.Report](), topics.KindAck: reflect.TypeFor[topics.Ack](),
		topics.KindResync: reflect.TypeFor[topics.Resync](), topics.KindAssignment: reflect.TypeFor[topics.Assignment](),
		topics.KindAssigned: reflect.TypeFor[topics.Assigned](),
	} {
		text, err := os.ReadFile(string(kind) + ".json")
		if err != nil {
			t.Fatal(err)
		}
		var schema node
		if err := json.Unmarshal(text, &schema); err != nil {
			t.Fatal(kind, err)
		}
		compare(t, string(kind), &schema, goType)
	}
}

func compare(t *testing.T, at string, schema *node, goType reflect.Type) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	want := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int64: "integer", reflect.Uint64: "integer",
		reflect.Float64: "number", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[goType.Kind()]
	switch {
	case schema == nil:
		t.Errorf("%s is missing from the schema", at)
		return
	case goType.Implements(reflect.TypeFor[encoding.TextMarshaler]()), goType == reflect.TypeFor[[]byte]():
		want = "string"
	case goType == reflect.TypeFor[json.RawMessage]():
		want = "object"
	case goType.Kind() == reflect.Slice:
		compare(t, at+"[]", schema.Items, goType.Elem())
	case goType.Kind() == reflect.Map:
		compare(t, at+".*", schema.AdditionalProperties, goType.Elem())
	case goType.Kind() == reflect.Struct:
		compareFields(t, at, schema, goType)
	}
	if schema.Type != want {
		t.Errorf("%s has the type %q in the schema, and %q in Go", at, schema.Type, want)
	}
}

func compareFields(t *testing.T, at string, schema *node, goType reflect.Type) {
	unmatched := maps.Clone(schema.Properties)
	for _, field := range reflect.VisibleFields(goType) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous {
			continue
		}
		property, found := schema.Properties[name]
		if !found {
			t.Errorf("%s.%s is missing from the schema", at, name)
			continue
		}
		if required := options == ""; required != slices.Contains(schema.Required, name) {
			t.Errorf("%s.%s: required should be %t", at, name, required)
		}
		compare(t, at+"."+name, &property, field.Type)
		delete(unmatched, name)
	}
	for name := range unmatched {
		t.Errorf("%s.%s is only in the schema", at, name)
	}
}

func TestSchemasTellGoodFromBad(t *testing.T) {
	const stamp = `"runId":"r","seq":1,"time":"2026-01-02T15:04:05Z"`
	const buffer = `"buffer":{"produced":0,"acked":0,"pending":0,"dropped":0}`
	for _, c := range []struct{ kind, good, bad string }{
		{"presence", `{"online":true,"reason":"Connected","connectionId":"c","runId":"r"}`, `{"online":"yes","reason":"Connected","connectionId":"c","runId":"r"}`},
		{"state", `{"agentVersion":"1","heartbeatSeconds":10,"inventory":{},"capacity":{},"allocatable":{}}`, `{"agentVersion":"1","heartbeatSeconds":0,"inventory":{},"capacity":{},"allocatable":{}}`},
		{"sample", `{` + stamp + `,` + buffer + `,"addedLater":1}`, `{` + stamp + `,` + buffer + `,"cpu":{"usagePercent":101,"iowaitPercent":0}}`},
		{"event", `{` + stamp + `,"event":"AddedLater"}`, `{"runId":"r","seq":1,"time":"noon","event":"Rebooted"}`},
		{"report", `{"index":{"keys":[],"digest":"0"}}`, `{"metrics":{"fps":1}}`},
		{"ack", `{"time":"2026-01-02T15:04:05Z"}`, `{"time":"2026-01-02T15:04:05Z","stored":[{"runId":"r","first":0,"last":1}]}`},
		{"resync", `{"state":true}`, `{"state":1}`},
		{"assignment", `{"object":"service/default/web","removed":true}`, `{"object":"web","removed":true}`},
	} {
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		schema, err := compiler.Compile(c.kind + ".json")
		if err != nil {
			t.Fatal(err)
		}
		for text, valid := range map[string]bool{c.good: true, c.bad: false} {
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
			if err != nil {
				t.Fatal(err)
			}
			if err := schema.Validate(value); (err == nil) != valid {
				t.Errorf("%s %s: valid should be %t: %v", c.kind, text, valid, err)
			}
		}
	}
}
