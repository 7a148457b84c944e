package conditions

// history keeps the receiver's first words, since later ones differ in little but their timestamps.
func history(_ *Evaluator, in Input) []finding {
	return []finding{{subject: "history receiver", reason: "RecordsKept", level: badIf(in.HistoryRefusal != ""), detail: in.HistoryRefusal}}
}
