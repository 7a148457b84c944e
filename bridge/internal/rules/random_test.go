package rules

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// subject is a rule, an object for it, and a maker of the reports that its devices might send.
type subject struct {
	name     string
	rule     Rule
	manifest string
	report   func(dice) topics.ReportBody
}

const (
	podTemplate = `selector: {matchLabels: {app: x}}, template: {metadata: {labels: {app: x}}, spec: {containers: [{name: x, image: x}]}}`
	jobTemplate = `managedBy: outvane.dev/bridge, template: {spec: {restartPolicy: Never, containers: [{name: x, image: x}]}}`
)

func subjects() []subject {
	counters := Options{WorkloadCounters: true}
	return []subject{
		{"edgeservice", builtin("EdgeService"), `spec: {}`, dice.serviceReport},
		{"edgeconfig", builtin("EdgeConfig"), `spec: {}`, dice.configReport},
		{"job", builtin("Job"), `spec: {` + jobTemplate + `}`, dice.jobReport},
		{"deployment-condition", builtin("Deployment"), `spec: {` + podTemplate + `}`, dice.workloadReport},
		{"deployment", builtinWith("Deployment", counters), `spec: {` + podTemplate + `}`, dice.workloadReport},
		{"statefulset", builtinWith("StatefulSet", counters), `spec: {` + podTemplate + `}`, dice.workloadReport},
		{"daemonset", builtinWith("DaemonSet", counters), `spec: {` + podTemplate + `}`, dice.workloadReport},
		{"service", builtin("Service"), `spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}`, dice.addressReport},
		{"ingress", builtin("Ingress"), `spec: {defaultBackend: {service: {name: x, port: {number: 80}}}}`, dice.addressReport},
		{"joint", builtin("JointInferenceService"), `spec: {cloudWorker: {model: {name: x}, template: {}},
			edgeWorker: {model: {name: x}, hardExampleMining: {name: x}, template: {}}}`, dice.workerReport},
		{"feature", builtin("FeatureExtractionService"), `spec: {model: {name: x}, selector: {}, template: {}}`, dice.workerReport},
		{"profile", builtin("ServiceProfileDescriptor"), `{metadata: {annotations: {outvane.dev/write-indicators: "true"}},
			spec: {targetRef: {kind: Deployment, name: x}, systemIndicator: [{name: theirs}]}}`, dice.profileReport},
		{"camera", cameraRule(), `spec: {}`, dice.cameraReport},
	}
}

// dice make reports that are mostly sound, and now and then as bad as a device can send.
type dice struct{ *rand.Rand }

type record = map[string]any

func seeded(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 0))} }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) mostly(sound any, odd ...any) any {
	switch n := d.IntN(60); {
	case n == 0:
		return pick[any](d, nil, true, "text", -1, []any{nil}, record{"x": nil}, json.RawMessage("1e999"), json.RawMessage("\"\xff\""))
	case n < 6 && len(odd) > 0:
		return pick(d, odd...)
	}
	return sound
}

func (d dice) list(item func() any) (list []any) {
	for range d.IntN(3) {
		list = append(list, d.mostly(item()))
	}
	return list
}

func (d dice) number() float64 {
	if d.IntN(4) > 0 {
		return float64(d.IntN(1000)) / 10
	}
	return pick(d, math.Copysign(0, -1), -1e-60, 5e-324, 1<<62, 1<<63, 1e21, math.MaxFloat32, -math.MaxFloat32, math.MaxFloat64, -math.MaxFloat64)
}

func (d dice) numbers(names ...string) map[string]float64 {
	numbers := map[string]float64{}
	for range d.IntN(4) {
		numbers[pick(d, names...)] = d.number()
	}
	if d.IntN(30) == 0 {
		numbers[d.words()] = 1
	}
	return numbers
}

func (d dice) words() string {
	return pick(d, "fine", "late", "", "<a&b>", "\x00\x1b[2J\r\n", "é\u2028😀", strings.Repeat("é", 600), strings.Repeat("x", 40000))
}

func (d dice) count(most int) any { return d.mostly(d.IntN(most+1), math.MaxInt32, 1<<31, 0.5) }

func (d dice) serviceReport() topics.ReportBody {
	return topics.ReportBody{
		Status:  encode(record{"phase": d.mostly(pick(d, "Ready", "Ready", "Pending", "Failed", "")), "message": d.mostly(d.words())}),
		Metrics: d.numbers("fps", "ms", `"<odd name>"`), Counters: d.numbers("frames", "ms"),
	}
}

func (d dice) configReport() topics.ReportBody {
	return topics.ReportBody{Status: encode(record{
		"phase": d.mostly(pick(d, "Ready", "Pending", "Failed"), ""), "message": d.mostly(d.words()), "pinned": d.list(func() any { return d.words() }),
	})}
}

func (d dice) jobReport() topics.ReportBody {
	when := func() any {
		return d.mostly(timestamp(noon.Add(time.Duration(d.IntN(240)-120)*time.Minute)), nil, "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00")
	}
	end := func(kind string) any {
		return record{"type": kind, "status": d.mostly("True", "False"), "message": d.words()}
	}
	conditions := []any{}
	if d.IntN(3) > 0 {
		conditions = append(conditions, end(jobComplete))
	}
	if d.IntN(6) == 0 {
		conditions = append(conditions, end(pick(d, jobFailed, failedInterim, completeInterim, "Suspended")))
	}
	return topics.ReportBody{Status: encode(record{
		"active": d.count(2), "succeeded": d.count(2), "failed": d.count(1), "ready": 9, "terminating": 1,
		"uncountedTerminatedPods": record{"failed": []string{"x"}}, "startTime": when(), "completionTime": when(), "conditions": conditions,
	})}
}

func (d dice) workloadReport() topics.ReportBody {
	status := record{"replicas": d.mostly(2, 0, math.MaxInt32), "observedGeneration": 77}
	for range d.IntN(6) {
		status[pick(d, "readyReplicas", "updatedReplicas", "currentReplicas", "availableReplicas", "unavailableReplicas", "desiredNumberScheduled",
			"currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable", "numberUnavailable", "numberMisscheduled")] = d.count(2)
	}
	return topics.ReportBody{Status: encode(status)}
}

func (d dice) addressReport() topics.ReportBody {
	return topics.ReportBody{Status: encode(record{"loadBalancer": record{"ingress": d.list(func() any {
		return record{
			"ip":       d.mostly(pick(d, "192.0.2.1", "192.0.2.2", "2001:DB8::0:1", "::ffff:192.0.2.1", ""), "010.0.0.1", "fe80::1%eth0", "::", "0.0.0.0"),
			"hostname": d.mostly(pick(d, "", "", "LB.example.com."), "192.0.2.1", "1.2.3.04", "1.2.3", "*.example.com", strings.Repeat("x", 100), d.words()),
			"ipMode":   d.mostly(pick(d, "", "VIP", "Proxy")),
			"ports": d.list(func() any {
				return record{"port": d.mostly(pick(d, 80, 443), 1<<31), "protocol": pick(d, "", "TCP", "udp"), "error": d.mostly("", d.words())}
			}),
		}
	})}})}
}

func (d dice) workerReport() topics.ReportBody {
	info := record{"updateTime": d.Int(), "model": d.mostly("v1", d.words()), "ms": d.mostly(d.number())}
	return topics.ReportBody{
		Status:  encode(record{"phase": d.mostly("inference", d.words()), "status": pick(d, "", "running", "failed"), "ownerInfo": info}),
		Metrics: d.numbers("fps", "ms"), Counters: d.numbers(kinds.InferenceNumber, kinds.HardExampleNumber),
	}
}

func (d dice) profileReport() topics.ReportBody {
	name := func() any { return d.mostly(pick(d, "a", "b", "c/d"), d.words()) }
	levels := func() any {
		return record{"name": name(), "indicators": d.list(func() any {
			return record{"indicatorLevel": d.mostly("UpperBound"), "value": d.mostly(1.5, d.number())}
		})}
	}
	return topics.ReportBody{
		Status: encode(record{"businessStatus": d.list(func() any { return record{"name": name(), "current": d.mostly(d.number())} })}),
		Indicators: encode(record{"businessIndicator": d.list(levels), "systemIndicator": d.list(levels), "extendedIndicator": d.list(func() any {
			free := record{"n": d.number(), "deep": record{"none": nil, "zero": json.RawMessage("-0.0"), "list": []any{d.words(), nil}}}
			return record{"name": name(), "baselinePercent": d.mostly(50, 101), "indicators": d.mostly(free, record{}, record{"none": nil})}
		})}),
	}
}

func (d dice) cameraReport() topics.ReportBody {
	return topics.ReportBody{
		Status: encode(record{
			"recording": d.mostly(d.IntN(4) > 0), "firmware": d.mostly(pick[any](d, "1", "2", []string{"3", "1"}), d.words()),
			"event": d.mostly(record{"text": d.mostly("door", d.words())}),
		}),
		Metrics: d.numbers("fps"), Counters: d.numbers("frames"),
	}
}

// fleet is the reports that the bridge holds for one object, by device and source.
type fleet map[string]map[string]Report

var deviceNames = []string{"10.0.0.1", "gate-1", "gate-2"}

func newFleet(devices int) fleet {
	f := fleet{}
	for _, name := range deviceNames[:devices] {
		f[name] = map[string]Report{}
	}
	return f
}

func (f fleet) input(previous State, now time.Time) Input {
	in := Input{Previous: previous, Now: now}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		device := Device{Name: name}
		for _, source := range slices.Sorted(maps.Keys(f[name])) {
			device.Reports = append(device.Reports, f[name][source])
		}
		in.Devices = append(in.Devices, device)
	}
	return in
}

func (s subject) freshReport(d dice, source string) Report {
	if s.rule.Kind.Kind == "EdgeConfig" && source == topics.DefaultSource {
		source = kinds.AgentSource
	}
	report := Report{ReportBody: s.report(d), Source: source, Fresh: true, Changed: noon.Add(time.Duration(d.IntN(3)))}
	report.ObservedGeneration = pick[int64](d, 1, 1, 1, 1, 0, 2)
	return report
}

// stir makes one thing happen: a device reports, goes stale, withdraws or is unassigned.
func (f fleet) stir(d dice, s subject) {
	device, source := pick(d, deviceNames...), pick(d, "default", "default", "x")
	report, held := f[device][source]
	switch n := d.IntN(10); {
	case n == 0:
		delete(f, device)
	case n == 1:
		delete(f[device], source)
	case n == 2 && held:
		lasting := topics.ReportBody{Counters: report.Counters}
		if s.rule.Result != nil {
			lasting.Status, _ = s.rule.Result(report.Status)
		}
		f[device][source] = Report{ReportBody: lasting, Source: source}
	default:
		if f[device] == nil {
			f[device] = map[string]Report{}
		}
		f[device][source] = s.freshReport(d, source)
	}
}
