package conditions

var diskPressure = rule{
	conditionType: "DiskPressure",
	healthyReason: "SufficientDisk",
	reasons: []reason{
		{"LowDiskSpace", "a writable file system is 90% full, as `df` counts", "under 85%"},
		{"LowInodes", "95% of its inodes are in use", "under 90%"},
	},
	needs:    []string{"filesystems"},
	find:     findDisk,
	excluded: mountExcluded,
}

func findDisk(_ *Evaluator, in Input) (findings []finding) {
	for _, fs := range in.Readings.Filesystems {
		// As in df, root's reserve counts for neither side.
		used := float64(fs.UsedBytes)
		found := in.usageFinding(fs.Mount, "LowDiskSpace", "space in use", used, used+float64(fs.AvailableBytes), in.Thresholds.DiskUsedPercent)
		if n := fs.Inodes; n != nil {
			found = append(found, in.usageFinding(fs.Mount, "LowInodes", "inodes in use", float64(n.Total-n.Free), float64(n.Total), in.Thresholds.InodesUsedPercent)...)
		}
		for _, f := range found {
			if fs.ReadOnly { // an image is always full
				f.level = fine
			}
			findings = append(findings, f)
		}
	}
	return findings
}

func mountExcluded(mount string, in Input) bool {
	return listed(in.Thresholds.ReadOnlyMounts, mount) || len(in.Mounts) > 0 && !listed(in.Mounts, mount)
}
