package conditions

func memory(j *Judge, in Input) []finding {
	m := in.Readings.Memory
	if m == nil {
		return nil
	}
	return j.share("memory", "LowMemory", "use", float64(m.TotalBytes-m.AvailableBytes), float64(m.TotalBytes), j.limits.MemoryUsedPercent)
}
