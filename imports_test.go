package outvane

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/outvane/outvane/"

// graph maps each of our packages to the list that a go list template gives. Tests' own imports are left out.
func graph(t *testing.T, list string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+list+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		packages[fields[0]] = fields[1:]
	}
	return packages
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestEachLibraryHasOneUser(t *testing.T) {
	for pkg, imports := range graph(t, "Imports") {
		for library, user := range map[string]string{
			"github.com/shirou/gopsutil": "hw", "github.com/NVIDIA/go-nvml": "hw/nvml",
			"go.etcd.io/bbolt": "store", "github.com/eclipse/paho.mqtt.golang": "internal/link",
		} {
			if !under(pkg, user) && slices.ContainsFunc(imports, func(path string) bool { return under(path, library) }) {
				t.Errorf("%s imports %s: only %s may, since it knows that library's traps", pkg, library, user)
			}
		}
	}
}

func TestProgramsCarryOnlyWhatTheyNeed(t *testing.T) {
	deps := graph(t, "Deps")
	for _, rule := range []struct {
		pkg       string
		forbidden []string
		why       string
	}{
		{"topics", []string{"github.com", "golang.org", "k8s.io", "go.etcd.io", "go.yaml.in"}, "anyone can use the wire contract with the standard library alone"},
		{"cmd/outvane-agent", []string{"k8s.io", "sigs.k8s.io", "github.com/prometheus", "github.com/NVIDIA", "bridge"}, "the agent is small and static"},
		{"cmd/outvane-bridge", []string{"agent", "store", "hw"}, "the bridge knows devices only through the topics"},
		{"cmd/outvane-bridge", []string{"k8s.io/client-go/kubernetes/typed", "k8s.io/client-go/informers"}, "the clientset would double its size"},
	} {
		if len(deps[rule.pkg]) == 0 {
			t.Fatalf("there is no package %s", rule.pkg)
		}
		for _, dep := range deps[rule.pkg] {
			if under(dep, rule.forbidden...) {
				t.Errorf("%s depends on %s, but %s", rule.pkg, dep, rule.why)
			}
		}
	}
}
