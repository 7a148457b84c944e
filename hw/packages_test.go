package hw

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func packageRig(t *testing.T) *rig {
	return newRig(t, "plain", func(_ *rig, h *host) { h.Packages = []string{"openssl", "gone", "openssl"} })
}

func withOpenSSL(version string) []topics.PackageInfo {
	return []topics.PackageInfo{{Name: "gone"}, {Name: "openssl", Version: version}}
}

func TestPackageDatabases(t *testing.T) {
	for file, text := range map[string]string{
		"var/lib/dpkg/status": "Package: gone\nStatus: deinstall ok config-files\nVersion: 1\n\n" +
			"Package: openssl\nStatus: hold ok installed\nArchitecture: arm64\nVersion: 3.0.1-2\nProvides: " + strings.Repeat("x, ", 40_000) + "\nDescription: a\n Version: 9\n\n" +
			"Package: openssl\nStatus: install ok triggers-pending\nArchitecture: armhf\nVersion: 3.0.1-2\n",
		"usr/lib/opkg/status":  "Package: gone\nVersion: 1\nStatus: install prefer not-installed\n\nPackage: openssl\nVersion: 3.0.1-2\nStatus: install user installed\n\n",
		"lib/apk/db/installed": "C:Q1abc\nP:openssl-doc\nV:1\np:gone\n\nP:openssl\nV:3.0.1-2\nA:aarch64\n\n",
	} {
		r := packageRig(t)
		r.write(file, text)
		equal(t, file, r.inventory().Packages, withOpenSSL("3.0.1-2"))
		r.edit(file, "3.0.1-2", "3.0.15-1")
		r.after(time.Minute)
		equal(t, file+" after an upgrade", r.inventory().Packages, withOpenSSL("3.0.15-1"))
		r.wantLogs()
	}
}

func TestRPMIsAskedOnlyAfterAChange(t *testing.T) {
	r := packageRig(t)
	equal(t, "with no database", sourcesOf(r.after(0)), "packages")
	equal(t, "versions", r.inventory().Packages, nil)

	t.Setenv("PATH", r.path("bin"))
	r.write("bin/rpm", "#!/bin/sh\nprintf 'P:openssl\\nV:1:3.2-6\\n\\nP:openssl\\nV:1:3.1-1\\n\\n'\n")
	must(t, os.Chmod(r.path("bin/rpm"), 0o755))
	r.write("usr/lib/sysimage/rpm/rpmdb.sqlite", "a")
	r.after(time.Minute)
	equal(t, "versions", r.inventory().Packages, withOpenSSL("1:3.1-1, 1:3.2-6"))

	r.remove("bin/rpm")
	equal(t, "while nothing changes", r.after(time.Minute).Sources, nil)
	r.write("usr/lib/sysimage/rpm/rpmdb.sqlite", "ab")
	equal(t, "after a change", sourcesOf(r.after(time.Minute)), "packages")
	equal(t, "versions while rpm fails", r.inventory().Packages, withOpenSSL("1:3.1-1, 1:3.2-6"))
}
