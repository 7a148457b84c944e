package conditions

import "github.com/outvane/outvane/topics"

var reportTooLarge = rule{
	conditionType: "ReportTooLarge",
	healthyReason: "ReportsFit",
	reasons: []reason{
		{"SetAside", "a report is over the broker's packet limit, and no bridge takes it in parts. The message names the report and the size that did not get through.", "it is sent"},
	},
	find: findReportSize,
}

// findReportSize finds nothing on a device that has never had such a report,
// so that nearly all devices save the bytes of this condition.
func findReportSize(e *Evaluator, in Input) []finding {
	if _, before := e.last[topics.ReportTooLarge]; !before && in.ReportSetAside == "" {
		return nil
	}
	return []finding{{subject: "reports", reason: "SetAside", level: badIf(in.ReportSetAside != ""), detail: in.ReportSetAside}}
}
