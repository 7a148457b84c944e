package pki

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
)

func TestABackupOfANewerFolderIsRefusedWhole(t *testing.T) {
	const ledger = `{"format": 3, "hosts": {"in": "another shape"}}`
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	headErr := archive.WriteHeader(&tar.Header{Name: "default/" + ledgerFile, Size: int64(len(ledger))})
	if _, err := archive.Write([]byte(ledger)); errors.Join(headErr, err, archive.Close()) != nil {
		t.Fatal(headErr, err)
	}
	dir := t.TempDir()
	_, err := Restore(dir, &packed, nil)
	if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "reads up to 2: upgrade outvane") || len(left) > 0 {
		t.Errorf("the error is %v, and the folder holds %v", err, left)
	}
}
