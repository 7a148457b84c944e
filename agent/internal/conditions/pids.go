package conditions

func pids(j *Judge, in Input) []finding {
	p := in.Readings.PIDs
	if p == nil {
		return nil
	}
	return j.share("process ids", "LowPIDs", "use", float64(p.Used), float64(p.Limit), j.limits.PIDsUsedPercent)
}
