package conditions

var mountMissing = rule{
	conditionType: "MountMissing",
	healthyReason: "AllMounted",
	reasons: []reason{
		{"NotMounted", "nothing is mounted at a path that `--mounts` or `--storage-mount` names", "something is"},
	},
	needs:    []string{"listedMounts"},
	find:     findMissingMounts,
	excluded: mountUnlisted,
	off:      func(in Input) bool { return len(in.Mounts) == 0 && in.StorageMount == "" },
}

func findMissingMounts(_ *Evaluator, in Input) (findings []finding) {
	for _, m := range in.Readings.ListedMounts {
		findings = append(findings, finding{subject: m.Mount, reason: "NotMounted", level: badIf(!m.Mounted), detail: "nothing is mounted there"})
	}
	return findings
}

func mountUnlisted(mount string, in Input) bool {
	return !listed(in.Mounts, mount) && mount != subjectLine(in.StorageMount)
}
