package conditions

var historyRefused = rule{
	conditionType: "HistoryRefused",
	healthyReason: "NothingRefused",
	reasons: []reason{
		{"RecordsKept", "the history receiver refuses records, which the device keeps. The message has the receiver's words.", "it has taken them"},
	},
	find: findHistory,
}

// findHistory keeps the receiver's first text, since later ones differ in little but their timestamps.
func findHistory(_ *Evaluator, in Input) []finding {
	return []finding{{subject: "history receiver", reason: "RecordsKept", level: badIf(in.HistoryRefusal != ""), detail: in.HistoryRefusal}}
}
