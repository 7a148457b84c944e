package conditions

var pidPressure = rule{
	conditionType: "PIDPressure",
	healthyReason: "SufficientPIDs",
	reasons: []reason{
		{"LowPIDs", "90% of process ids are in use", "under 85%"},
	},
	needs: []string{"pids"},
	find:  findPIDs,
}

func findPIDs(_ *Evaluator, in Input) []finding {
	p := in.Readings.PIDs
	if p == nil {
		return nil
	}
	return in.usageFinding("process ids", "LowPIDs", "use", float64(p.Used), float64(p.Limit), in.Thresholds.PIDsUsedPercent)
}
