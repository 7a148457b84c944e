package conditions

func gpu(_ *Evaluator, in Input) []finding {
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
