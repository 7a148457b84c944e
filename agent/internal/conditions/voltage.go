package conditions

func voltage(_ *Evaluator, in Input) []finding {
	low := in.Readings.UnderVoltage
	if low == nil {
		return nil
	}
	return []finding{{
		subject: "power supply", reason: "LowVoltage", level: badIf(*low), flickers: true,
		detail: "the voltage dropped too low; check the supply and its cable",
	}}
}
