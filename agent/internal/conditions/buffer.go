package conditions

var bufferPressure = rule{
	conditionType: "BufferPressure",
	healthyReason: "SufficientBuffer",
	reasons: []reason{
		{"BufferFilling", "the buffer of undelivered records is 80% full", "under 75%"},
		{"BufferWriteFailed", "the buffer cannot write to its disk", "it can"},
	},
	find: findBuffer,
}

func findBuffer(_ *Evaluator, in Input) []finding {
	writes := finding{subject: "buffer", reason: "BufferWriteFailed"}
	if in.BufferError != nil {
		writes.level, writes.detail = bad, in.BufferError.Error()
	}
	return append([]finding{writes}, in.usageFinding("buffer", "BufferFilling", "use", in.BufferFill, 1, in.Thresholds.BufferUsedPercent)...)
}
