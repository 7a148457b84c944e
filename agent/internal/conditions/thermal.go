package conditions

import (
	"fmt"
	"slices"
	"strings"
)

var thermalPressure = rule{
	conditionType: "ThermalPressure",
	healthyReason: "TemperatureNormal",
	reasons: []reason{
		{"Hot", "a sensor or GPU reaches 85 °C, or a sensor comes within 5 °C of its critical point", "over 5 °C cooler"},
		{"Throttled", "a GPU or a Raspberry Pi slows down for heat", "a minute without"},
	},
	needs: []string{"temperatures", "throttled", "gpus.celsius", "gpus.throttleReasons"},
	find:  findThermal,
}

func findThermal(_ *Evaluator, in Input) (findings []finding) {
	t, r := in.Thresholds, in.Readings
	sensor := func(name string, celsius, limit float64) {
		f := finding{subject: name, reason: "Hot", updatesDetail: true}
		if !slices.Contains(t.IgnoreSensors, name) {
			f.level = above(celsius, limit, t.HysteresisCelsius)
		}
		if f.level == bad {
			f.detail = fmt.Sprintf("temperature reached %.4g °C", limit)
		}
		findings = append(findings, f)
	}
	for _, s := range r.Temperatures {
		limit := t.Celsius
		// Some drivers give zero for a critical point that they do not know.
		if s.CriticalCelsius != nil && *s.CriticalCelsius > t.CriticalMarginCelsius {
			limit = min(limit, *s.CriticalCelsius-t.CriticalMarginCelsius)
		}
		sensor(s.Sensor, s.Celsius, limit)
	}
	for _, g := range r.GPUs {
		if g.Celsius != nil {
			sensor(g.UUID, *g.Celsius, t.Celsius)
		}
		if g.Fault == "" && (g.Celsius != nil || len(g.ThrottleReasons) > 0) {
			findings = append(findings, throttled(g.UUID, slices.ContainsFunc(g.ThrottleReasons, isThermal)))
		}
	}
	if r.Throttled != nil {
		// A Raspberry Pi also throttles when it is short of power.
		lowVoltage := r.UnderVoltage != nil && *r.UnderVoltage
		findings = append(findings, throttled("board", *r.Throttled && !lowVoltage))
	}
	return findings
}

func throttled(subject string, slowed bool) finding {
	return finding{subject: subject, reason: "Throttled", level: badIf(slowed), debounce: true, detail: "slowed down to shed heat"}
}

func isThermal(throttleReason string) bool {
	return strings.Contains(strings.ToLower(throttleReason), "thermal")
}
