package conditions

func memory(e *Evaluator, in Input) []finding {
	m := in.Readings.Memory
	if m == nil {
		return nil
	}
	return in.share("memory", "LowMemory", "use", float64(m.TotalBytes-m.AvailableBytes), float64(m.TotalBytes), in.Limits.MemoryUsedPercent)
}
