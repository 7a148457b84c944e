package conditions

var gpuFault = rule{
	conditionType: "GPUFault",
	healthyReason: "GPUsAnswer",
	reasons: []reason{
		{"DriverFault", "the driver does not answer", "it answers"},
		{"GPULost", "one GPU does not answer", "it answers"},
		{"MemoryErrors", "a GPU has had an uncorrected ECC error", "the driver's count is reset"},
	},
	needs:    []string{"gpus"},
	find:     findGPU,
	excluded: func(_ string, in Input) bool { return in.NVMLOff },
}

func findGPU(_ *Evaluator, in Input) []finding {
	r := in.Readings
	if r.GPUFault == "" && len(r.GPUs) == 0 {
		return nil
	}
	findings := []finding{{subject: "GPU driver", reason: "DriverFault", level: badIf(r.GPUFault != ""), detail: r.GPUFault}}
	for _, g := range r.GPUs {
		findings = append(findings, finding{subject: g.UUID, reason: "GPULost", level: badIf(g.Fault != ""), detail: g.Fault})
		if n := g.UncorrectedECCErrors; n != nil {
			findings = append(findings, finding{
				subject: g.UUID, reason: "MemoryErrors", level: badIf(*n > 0),
				detail: "has had uncorrected ECC errors since the driver loaded",
			})
		}
	}
	return findings
}
