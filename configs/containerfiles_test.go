package configs_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestContainerfilesCopyWhatTheyBuild(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"containers/agent.Containerfile", "containers/bridge.Containerfile"} {
		text := readText(t, path)
		goVersion := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(readText(t, "../go.mod"))[1]
		if !strings.Contains(text, "golang:"+goVersion+"-") {
			t.Errorf("%s does not build with Go %s", path, goVersion)
		}
		list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, regexp.MustCompile(`\./cmd/\S+`).FindAllString(text, -1)...)...)
		list.Dir = ".."
		packages, err := list.Output()
		check(t, err)
		for _, folder := range regexp.MustCompile(`(?m)^github.com/outvane/outvane/(\w+)`).FindAllStringSubmatch(string(packages), -1) {
			if line := "COPY " + folder[1] + " " + folder[1] + "\n"; !strings.Contains(text, line) {
				t.Fatalf("%s lacks the line %s", path, line)
			}
		}
	}
}
