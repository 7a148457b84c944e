// Package causes says why a device rebooted, and what it saw while it could not reach
// the broker. It reads files at the start and after a failure, and has no timer.
package causes

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Host is where the machine's files are.
type Host struct{ Root, Sys string }

// ThisHost honours HOST_ROOT and HOST_SYS, by which an agent in a container finds the machine's files.
func ThisHost() Host {
	return Host{Root: cmp.Or(os.Getenv("HOST_ROOT"), "/"), Sys: cmp.Or(os.Getenv("HOST_SYS"), "/sys")}
}

// text returns a small file's content, or nothing if it cannot be read.
func text(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(data))
}

// number reads a decimal number, or a hexadecimal one that starts with 0x.
func number(path ...string) (n uint64, ok bool) {
	n, err := strconv.ParseUint(text(path...), 0, 64)
	return n, err == nil
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// entries returns the paths in a directory, or none if it cannot be read.
func entries(path ...string) (paths []string) {
	dir := filepath.Join(path...)
	list, _ := os.ReadDir(dir)
	for _, entry := range list {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}
