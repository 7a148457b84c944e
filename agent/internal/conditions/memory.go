package conditions

var memoryPressure = rule{
	conditionType: "MemoryPressure",
	healthyReason: "SufficientMemory",
	reasons: []reason{
		{"LowMemory", "95% of memory is not available", "under 90%"},
	},
	needs: []string{"memory"},
	find:  findMemory,
}

func findMemory(_ *Evaluator, in Input) []finding {
	m := in.Readings.Memory
	if m == nil {
		return nil
	}
	return in.usageFinding("memory", "LowMemory", "use", float64(m.TotalBytes-m.AvailableBytes), float64(m.TotalBytes), in.Thresholds.MemoryUsedPercent)
}
