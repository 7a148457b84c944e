package conditions

func buffer(e *Evaluator, in Input) []finding {
	writes := finding{subject: "buffer", reason: "BufferWriteFailed"}
	if in.BufferError != nil {
		writes.level, writes.detail = bad, in.BufferError.Error()
	}
	return append([]finding{writes}, in.share("buffer", "BufferFilling", "use", in.BufferFill, 1, in.Limits.BufferUsedPercent)...)
}
