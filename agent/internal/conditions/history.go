package conditions

// history keeps the receiver's first words, since later ones differ in little but their timestamps.
func history(_ *Judge, in Input) []finding {
	return []finding{{subject: "history receiver", reason: "RecordsKept", level: badIf(in.HistoryRefusal != ""), detail: in.HistoryRefusal}}
}
