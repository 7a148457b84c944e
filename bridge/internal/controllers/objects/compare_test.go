package objects

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestSameText(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`{"a":2,"b":[1]}`, `{"b":[1.0],"a":2e0}`}: true,
		{`{"a":{"b":null}}`, `{}`}:                 true,
		{`{"a":0}`, `{}`}:                          false,
		{`{"a":""}`, `{"a":{}}`}:                   false,
		{`{"a":[]}`, `{"a":{}}`}:                   false,
		{`[1,2]`, `[2,1]`}:                         false,
		{`{}`, ``}:                                 false,
	} {
		if a, b := []byte(pair[0]), []byte(pair[1]); sameText(a, b) != want || sameText(b, a) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestOnlyRefreshes(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`{status: {metrics: [{key: a, value: "1"}]}}`, `{status: {metrics: [{key: a, value: "2"}]}}`}: true,
		{`{status: {fps: {mean: 1}}}`, `{status: {fps: {mean: 1.5}}}`}:                                 true,
		{`{status: {fps: 1}}`, `{status: {fps: 1}}`}:                                                   false,
		{`{status: {fps: 1}}`, `{status: {}}`}:                                                         false,
		{`{status: {recording: true}}`, `{status: {recording: false}}`}:                                false,
		{`{status: {observedGeneration: 1}}`, `{status: {observedGeneration: 2}}`}:                     false,
		{`{spec: {a: 1}, status: {fps: 1}}`, `{spec: {a: 2}, status: {fps: 2}}`}:                       false,
	} {
		var old, next unstructured.Unstructured
		if yaml.Unmarshal([]byte(pair[0]), &old.Object) != nil || yaml.Unmarshal([]byte(pair[1]), &next.Object) != nil || onlyRefreshes(&old, &next) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}
