package pki

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Backup writes the whole folder, with every fleet, as a tar archive. It holds the keys, unencrypted.
func (a *Authority) Backup(w io.Writer) error {
	if err := a.mergeRevocations(); err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	for _, part := range append(sorted(a.others), a.Fleet, brokerFolder) {
		err := fs.WalkDir(os.DirFS(a.dir), part, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".new-") {
				return err
			}
			content, err := os.ReadFile(filepath.Join(a.dir, name))
			if err == nil {
				err = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: a.now})
			}
			if err == nil {
				_, err = archive.Write(content)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
