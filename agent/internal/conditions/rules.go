package conditions

// rules is the table of built-in conditions, in the order in which they follow Ready. From it, go generate
// writes their constants in topics, their series, their rows in the manual and their list in the dashboard.
var rules = []rule{
	memoryPressure,
	diskPressure,
	pidPressure,
	thermalPressure,
	underVoltage,
	readOnlyFilesystem,
	mountMissing,
	diskWear,
	gpuFault,
	unitFailed,
	containerFailed,
	clockUnsynchronized,
	bufferPressure,
	certificateExpiring,
	historyRefused,
	reportTooLarge,
	identityProblem,
}

// A rule declares one condition, which is healthy when false.
type rule struct {
	conditionType string
	healthyReason string
	reasons       []reason
	// needs are the fields of a sample, any one of which is enough to evaluate it. If a sample has none, history stores no 0 for the condition.
	needs []string
	// find returns a finding for each thing that it can evaluate, healthy or not.
	find func(*Evaluator, Input) []finding
	// excluded, if set, reports whether the settings leave out a subject that was at fault and has no reading.
	excluded func(subject string, in Input) bool
	// off, if set, reports whether the settings give it nothing to evaluate. The absent condition then does not count as unknown.
	off func(Input) bool
	// startsUnknown lists the condition as unknown until its first finding, since no field of a sample shows that it cannot be evaluated.
	startsUnknown bool
}

// A reason is one cause of a true condition, and its row in the manual, at the default thresholds.
type reason struct{ name, trueWhen, clearsWhen string }

// Builtin returns the types of the built-in conditions, Ready aside.
func Builtin() (types []string) {
	for _, r := range rules {
		types = append(types, r.conditionType)
	}
	return types
}
