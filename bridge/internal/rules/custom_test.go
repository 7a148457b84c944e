package rules

import (
	"strings"
	"testing"

	yaml "go.yaml.in/yaml/v3"
)

func decodeYAML(source string, into any) error {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	decoder.KnownFields(true)
	return decoder.Decode(into)
}

func customRule(source string) (Rule, error) {
	var custom Custom
	if err := decodeYAML(source, &custom); err != nil {
		return Rule{}, err
	}
	return custom.Rule()
}

// cameraRule is the rule that the manual walks through.
func cameraRule() Rule {
	var config struct{ Rules []Custom }
	if err := decodeYAML(manual("Your own kinds")[0], &config); err != nil {
		panic(err)
	}
	return must(config.Rules[0].Rule())
}

func withFields(list string) string {
	return `{apiVersion: example.com/v1, kind: Camera, fields: [` + list + `]}`
}

func TestTheManualsCustomRule(t *testing.T) {
	blocks := manual("Your own kinds")
	runExamples(t, cameraRule(), []example{{
		name: "as shown", object: blocks[1], reports: []string{"gate-1 " + blocks[2], "gate-2 " + blocks[3]},
		want: string(encode(fields(blocks[4])["status"])),
	}, {
		name: "all stale", object: `status: {owner: me, fps: {mean: 1, min: 1}, recording: true}`, reports: []string{"gate-1! " + blocks[2]},
		want: `{owner: me, frames: 1200}`,
	}, {
		name: "all waits for a silent device", reports: []string{`a {"status":{"recording":true}}`, "b"}, want: `recording: false`,
	}, {
		name: "whole numbers stay in range", reports: []string{`a {"counters":{"frames":1e30},"metrics":{"fps":-1e12}}`},
		want: `{frames: 9007199254740991, fps: {mean: -1000000000000, min: -2147483647}}`,
	}, {
		name: "a wrong type", reports: []string{`a {"status":{"firmware":["2","1","2",null]}}`, `b {"status":{"firmware":2.1},"metrics":{"fps":1}}`},
		want: `firmware: ["1", "2"]`, warnings: unreadable("status.firmware: found number: use a string"),
	}, {
		name: "a path through a string", reports: []string{`b {"status":{"event":"x"}}`}, warnings: unreadable("status.event: found string: use an object"),
	}})
}

func TestCustomCombinations(t *testing.T) {
	rule := must(customRule(withFields(`{from: status.hot, to: status.any, combine: any}, {from: status.hot, to: status.all, combine: all},
		{from: metrics.a.b, to: status.max, combine: max}, {from: metrics.a.b, to: status.latest, combine: latest},
		{from: status.ports, to: status.ports, combine: join, type: int32}`)))
	runExamples(t, rule, []example{{
		name:    "mixed",
		reports: []string{`a {"status":{"hot":true,"ports":[443,80]},"metrics":{"a.b":7}}`, `b {"status":{"hot":false,"ports":80.2},"metrics":{"a.b":3}}`, "c {}"},
		want:    `{any: true, all: false, max: 7, latest: 3, ports: [80, 443]}`,
	}})
}

func TestCustomRefusals(t *testing.T) {
	for source, want := range map[string]string{
		`{apiVersion: v1, kind: Secret}`:                       "kind: Secrets are never sent",
		`{apiVersion: /v1, kind: " secret"}`:                   "kind: Secrets are never sent",
		`{apiVersion: v1, kind: Node}`:                         `apiVersion: found "v1": use the group and version of a custom resource`,
		`{apiVersion: example.com, kind: Camera}`:              "apiVersion: found",
		`{apiVersion: apps/v1, kind: Deployment}`:              "kind: Deployment has a built-in rule",
		`{apiVersion: outvane.dev/v1alpha1, kind: EdgeDevice}`: "apiVersion: the bridge itself writes",
		`{apiVersion: example.com/v1, kind: cameras}`:          `kind: found "cameras"`,
		withFields(``): "fields: found none",
		withFields(`{from: frames, to: status.n, combine: sum}`):                  `fields[0].from: found "frames": use metrics.NAME`,
		withFields(`{from: status..n, to: status.n, combine: sum}`):               "fields[0].from: ",
		withFields(`{from: metrics.n, to: spec.n, combine: sum}`):                 `fields[0].to: found "spec.n"`,
		withFields(`{from: metrics.n, to: "status.n[0]", combine: sum}`):          "fields[0].to: ",
		withFields(`{from: metrics.n, to: status.n, combine: avg}`):               `fields[0].combine: found "avg": use sum,`,
		withFields(`{from: metrics.n, to: status.n, combine: all}`):               "fields[0].combine: all needs true or false",
		withFields(`{from: metrics.n, to: status.n, combine: sum, type: string}`): `fields[0].type: found "string": with sum of metrics, use one of: number, integer, int32`,

		withFields(`{from: metrics.n, to: status.n, combine: sum}, {from: metrics.n, to: status.n.max, combine: max}`): `fields[1].to: "status.n.max" overlaps fields[0].to`,
	} {
		if _, err := customRule(source); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", source, err, want)
		}
	}
}
