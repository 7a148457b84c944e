package conditions

var underVoltage = rule{
	conditionType: "UnderVoltage",
	healthyReason: "VoltageNormal",
	reasons: []reason{
		{"LowVoltage", "the board reports under-voltage", "a minute without"},
	},
	needs: []string{"underVoltage"},
	find:  findVoltage,
}

func findVoltage(_ *Evaluator, in Input) []finding {
	low := in.Readings.UnderVoltage
	if low == nil {
		return nil
	}
	return []finding{{
		subject: "power supply", reason: "LowVoltage", level: badIf(*low), debounce: true,
		detail: "the voltage dropped too low; check the supply and its cable",
	}}
}
