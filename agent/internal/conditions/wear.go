package conditions

import "fmt"

var diskWear = rule{
	conditionType: "DiskWear",
	healthyReason: "LifeLeft",
	reasons: []reason{
		{"LifeUsed", "an eMMC or NVMe disk has used 80% of its rated life", "it is replaced"},
		{"DiskWarns", "such a disk warns that its spare blocks are running out, or that it is unreliable", "it no longer does"},
	},
	needs: []string{"wear.lifeUsedPercent", "wear.failing"},
	find:  findWear,
}

func findWear(_ *Evaluator, in Input) (findings []finding) {
	for _, w := range in.Readings.Wear {
		if w.Failing != nil {
			findings = append(findings, finding{subject: w.Disk, reason: "DiskWarns", level: badIf(*w.Failing), updatesDetail: true, detail: w.Warning})
		}
		if used := w.LifeUsedPercent; used != nil {
			f := finding{subject: w.Disk, reason: "LifeUsed", level: badIf(*used >= in.Thresholds.LifeUsedPercent), updatesDetail: true}
			if f.level == bad {
				f.detail = fmt.Sprintf("%g%% of its rated life is used", *used)
			}
			findings = append(findings, f)
		}
	}
	return findings
}
