package hw

import (
	"errors"
	"os"
	"path/filepath"
)

// RootReadingsDir is where [SaveRootReadings] leaves its files. It is in memory, and only root should be able to write to it.
const RootReadingsDir = "/run/outvane-root"

// SaveRootReadings copies what only root may read, for a Reader that has no privileges: the serial number,
// and each NVMe drive's SMART log. The files get the directory's group if the directory is setgid.
func SaveRootReadings() error { return saveRootReadings(newHost(Options{})) }

func saveRootReadings(h *host) error {
	dir := filepath.Join(h.rootDir, RootReadingsDir)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	var errs []error
	if serial := serialNumber(h); serial != "" {
		errs = append(errs, replaceFile(dir+"/serial", []byte(serial+"\n")))
	}
	for _, d := range drives(h) {
		if driveFamily(d.Name) != "nvme" {
			continue
		}
		log := new(nvmeLog)
		err := h.nvmeLog(filepath.Join(h.rootDir, "dev", d.Name), log)
		if err == nil {
			err = replaceFile(filepath.Join(dir, d.Name), log[:])
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// replaceFile never lets a reader see half of a file.
func replaceFile(path string, data []byte) error {
	draft := path + ".new"
	if err := errors.Join(os.WriteFile(draft, data, 0o600), os.Chmod(draft, 0o640)); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
