package conditions

func pids(e *Evaluator, in Input) []finding {
	p := in.Readings.PIDs
	if p == nil {
		return nil
	}
	return in.share("process ids", "LowPIDs", "use", float64(p.Used), float64(p.Limit), in.Limits.PIDsUsedPercent)
}
