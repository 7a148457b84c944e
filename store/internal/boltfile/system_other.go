//go:build !linux

package boltfile

import (
	"errors"
	"os"
)

func punchHole(*os.File, int64, int64) error { return errors.ErrUnsupported }

func syncData(file *os.File) error { return file.Sync() }

func dropCache(*os.File) {}
