//go:build packages

package packages

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestVersionsRiseWithOrWithoutATag(t *testing.T) {
	script := filepath.Join(sandbox.Root(t), "scripts", "version.sh")
	got := strings.Fields(output(t, "sh", "-ec", `
		export GIT_CEILING_DIRECTORIES=${PWD%/*}
		commit() { git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change; }
		$0
		git init -q; commit; $0
		git tag nightly; commit; $0
		git tag v1.2.0; $0
		commit; $0
		git tag v1.3.0-rc.1; commit; $0
		git tag v1.3.0; $0`, script))
	equal(t, "the versions", strings.Join(got, " "), "0.0.0 0.0.0.1 0.0.0.2 1.2.0 1.2.0.1 1.2.0.2 1.3.0")

	s := boot(t, nil, "sleep", "infinity")
	for i, version := range got[1:] {
		s.run(`dpkg --compare-versions $1 lt $2; test $(rpm --eval "%{lua:print(rpm.vercmp('$1', '$2'))}") = -1`, got[i], version)
	}
}

func TestDistRefusesWhatItCannotBuild(t *testing.T) {
	for _, variable := range []string{"VERSION=1.3.0-rc.1", "ARCHS=mips", "PROGRAMS=agent"} {
		_, err := sandbox.Command{Path: filepath.Join(sandbox.Root(t), "scripts", "dist.sh"), Env: []string{variable, "DIST=" + t.TempDir()}}.Output(t)
		if name, _, _ := strings.Cut(variable, "="); err == nil || !strings.Contains(err.Error(), "dist: "+name+": ") {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}
