package conditions

func disk(e *Evaluator, in Input) (findings []finding) {
	for _, fs := range in.Readings.Filesystems {
		// As in df, root's reserve counts for neither side.
		used := float64(fs.UsedBytes)
		found := in.share(fs.Mount, "LowDiskSpace", "space in use", used, used+float64(fs.AvailableBytes), in.Limits.DiskUsedPercent)
		if n := fs.Inodes; n != nil {
			found = append(found, in.share(fs.Mount, "LowInodes", "inodes in use", float64(n.Total-n.Free), float64(n.Total), in.Limits.InodesUsedPercent)...)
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
