package cluster

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// Backup copies etcd's data as a snapshot of its disk would, and returns the copy's path.
func (c *Cluster) Backup(t sandbox.T) string {
	t.Helper()
	backup := filepath.Join(t.TempDir(), "backup")
	c.Etcd.Signal(syscall.SIGSTOP)
	defer c.Etcd.Signal(syscall.SIGCONT)
	must(t, os.CopyFS(backup, os.DirFS(c.etcdDir)))
	return backup
}

// Restore puts a backup in place as Kubernetes' manual says to: with the API
// server stopped meanwhile. The revision goes back to the backup's.
func (c *Cluster) Restore(t sandbox.T, backup string) {
	t.Helper()
	c.APIServer.Kill()
	c.Etcd.Kill()
	must(t, os.RemoveAll(c.etcdDir))
	must(t, os.CopyFS(c.etcdDir, os.DirFS(backup)))
	c.Etcd.Restart()
	c.APIServer.Restart()
}
