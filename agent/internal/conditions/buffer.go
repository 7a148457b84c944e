package conditions

func buffer(j *Judge, in Input) []finding {
	writes := finding{subject: "buffer", reason: "BufferWriteFailed"}
	if in.BufferError != nil {
		writes.level, writes.detail = bad, in.BufferError.Error()
	}
	return append([]finding{writes}, j.share("buffer", "BufferFilling", "use", in.BufferFill, 1, j.limits.BufferUsedPercent)...)
}
