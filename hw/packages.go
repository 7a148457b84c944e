package hw

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// The inventory's `packages`, if the config names any, from the database of dpkg, opkg, apk or rpm. It is read again only when it has changed.
func init() { register[packagesCollector]("packages", time.Minute) }

// A packageFunc is called for each installed package.
type packageFunc func(name, version string)

// The files of each package manager's database, and how to list what it holds.
var packageManagers = []struct {
	files []string
	list  func(h *host, file string, found packageFunc) error
}{
	{[]string{"/var/lib/dpkg/status"}, fromFile(parseStatus)},
	{[]string{"/usr/lib/opkg/status", "/var/lib/opkg/status"}, fromFile(parseStatus)},
	{[]string{"/lib/apk/db/installed", "/usr/lib/apk/db/installed"}, fromFile(parseAPK)},
	{[]string{
		"/var/lib/rpm/rpmdb.sqlite", "/var/lib/rpm/rpmdb.sqlite-wal", "/var/lib/rpm/Packages", "/var/lib/rpm/Packages.db",
		"/usr/lib/sysimage/rpm/rpmdb.sqlite", "/usr/lib/sysimage/rpm/rpmdb.sqlite-wal", "/usr/lib/sysimage/rpm/Packages.db",
	}, askRPM},
}

type packagesCollector struct {
	stamp    string // the wanted names and the databases' sizes and times, when packages was read
	packages []topics.PackageInfo
}

func (p *packagesCollector) read(h *host, s *snapshot) error {
	names := h.selected().packages
	if len(names) == 0 {
		return nil
	}
	defer func() { s.inventory.Packages = p.packages }()
	var stamp strings.Builder
	files := make([]string, len(packageManagers))
	for i, manager := range packageManagers {
		for _, name := range manager.files {
			path := h.onHost(h.resolve(name))
			if info, err := os.Stat(path); err == nil {
				files[i] = path
				fmt.Fprintln(&stamp, name, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	if stamp.Len() == 0 {
		return errors.New("there is no database of dpkg, opkg, apk or rpm")
	}
	if fmt.Fprintln(&stamp, names); stamp.String() == p.stamp {
		return nil
	}
	packages, err := listPackages(h, names, files)
	if err == nil { // after an error, a package could look as if it had been removed
		p.stamp, p.packages = stamp.String(), packages
	}
	return err
}

// listPackages asks each manager that has a file. A package with several versions, as a kernel can have, gets them all.
func listPackages(h *host, names, files []string) (packages []topics.PackageInfo, err error) {
	versions := map[string][]string{}
	found := func(name, version string) {
		if slices.Contains(names, name) && version != "" && !slices.Contains(versions[name], version) {
			versions[name] = append(versions[name], version)
		}
	}
	for i, manager := range packageManagers {
		if files[i] != "" {
			err = errors.Join(err, manager.list(h, files[i], found))
		}
	}
	for _, name := range names {
		slices.Sort(versions[name])
		packages = append(packages, topics.PackageInfo{Name: clean(name), Version: clean(strings.Join(versions[name], ", "))})
	}
	return sorted(packages, func(p topics.PackageInfo) string { return p.Name }), err
}

func fromFile(parse func(io.Reader, packageFunc) error) func(*host, string, packageFunc) error {
	return func(_ *host, path string, found packageFunc) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return parse(file, found)
	}
}

// parseStatus reads dpkg's format, which is opkg's too. A package that was removed can keep its paragraph.
func parseStatus(r io.Reader, found packageFunc) error {
	return paragraphs(r, []string{"Package:", "Version:", "Status:"}, func(values []string) {
		if state := values[2][strings.LastIndexByte(values[2], ' ')+1:]; state == "installed" || strings.HasPrefix(state, "triggers-") {
			found(values[0], values[1])
		}
	})
}

func parseAPK(r io.Reader, found packageFunc) error {
	return paragraphs(r, []string{"P:", "V:"}, func(values []string) { found(values[0], values[1]) })
}

// paragraphs calls each for every block of lines up to an empty line, with the value of each key in that block.
func paragraphs(r io.Reader, keys []string, each func(values []string)) error {
	lines, values := bufio.NewScanner(r), make([]string, len(keys))
	lines.Buffer(nil, maxFileBytes)
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			each(values)
			clear(values)
		}
		for i, key := range keys {
			if value, ok := bytes.CutPrefix(lines.Bytes(), []byte(key)); ok {
				values[i] = string(bytes.TrimSpace(value))
			}
		}
	}
	each(values)
	return lines.Err()
}

// askRPM runs rpm, since its database has had three formats, and none is text.
func askRPM(h *host, _ string, found packageFunc) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	rpm := exec.CommandContext(ctx, "rpm", "--root", h.rootDir, "--query", "--all", "--queryformat", `P:%{NAME}\nV:%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n\n`)
	rpm.Env, rpm.WaitDelay = []string{}, time.Second // the agent's variables can hold its secrets
	out, err := rpm.Output()
	if err != nil {
		return fmt.Errorf("rpm: %w", err)
	}
	return parseAPK(bytes.NewReader(out), found)
}
