package hw

import (
	"slices"
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestSelectShowsInTheNextRead(t *testing.T) {
	r := packageRig(t)
	r.write("lib/apk/db/installed", "P:openssl\nV:3\n\nP:musl\nV:1\n\n")
	equal(t, "at first", r.inventory().Packages, withOpenSSL("3"))
	r.after(0)
	r.Select(Options{Packages: []string{"musl"}, StorageMount: "/data"})
	listed := r.after(0).ListedMounts
	equal(t, "packages", r.inventory().Packages, []topics.PackageInfo{{Name: "musl", Version: "1"}})
	equal(t, "storage", r.StorageMount(), "/data")
	equal(t, "listed", slices.ContainsFunc(listed, func(m topics.ListedMount) bool { return m.Mount == "/data" }), true)
}
