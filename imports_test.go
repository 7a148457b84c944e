package outvane

import (
	"os"
	"os/exec"
	"path"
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

func under(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

func TestEachLibraryHasOneUser(t *testing.T) {
	for pkg, imports := range graph(t, "Imports") {
		for library, user := range map[string]string{
			"github.com/shirou/gopsutil": "hw", "github.com/NVIDIA/go-nvml": "hw/nvml",
			"github.com/godbus/dbus": "hw/systembus", "go.etcd.io/bbolt": "store", "github.com/eclipse/paho.mqtt.golang": "internal/mqtt",
		} {
			playsTheBus := pkg == "internal/dev/bench/agent" && user == "hw/systembus" // and so uses none of the client
			if !under(pkg, user) && !playsTheBus && slices.ContainsFunc(imports, func(dep string) bool { return under(dep, library) }) {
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
		{"cmd/outvane-agent", []string{"k8s.io", "sigs.k8s.io", "github.com/prometheus", "github.com/NVIDIA", "google.golang.org/grpc", "bridge"}, "the agent is small and static"},
		{"cmd/outvane-agent", []string{"internal/protocol/fleet", "internal/protocol/liveness", "internal/protocol/history", "internal/identity/pki"}, "a device neither watches others nor signs"},
		{"cmd/outvane-agent", []string{"github.com/go-json-experiment"}, "a device decodes too little to need a second decoder"},
		{"cmd/outvane-bridge", []string{"agent", "store", "hw", "internal/protocol/uplink"}, "the bridge knows devices only through the topics"},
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

// Go itself keeps others out of agent/internal, bridge/internal and cmd/outvane/internal.
func TestAFoldersPlaceSaysWhoMayUseIt(t *testing.T) {
	deps := graph(t, "Deps")
	users := map[string][]string{} // the programs that use each folder of internal
	for pkg, all := range deps {
		for _, dep := range all {
			switch {
			case under(dep, "internal/dev") && !under(pkg, "internal/dev"):
				t.Errorf("%s depends on %s, which never ships", pkg, dep)
			case dep == "internal/protocol/simulation":
				t.Errorf("%s depends on %s, which only tests may import", pkg, dep)
			case under(pkg, "internal") && !under(pkg, "internal/dev") && under(dep, "agent", "bridge", "cmd", "hw"):
				t.Errorf("%s depends on %s, but what programs share must not lean on one of them", pkg, dep)
			case under(pkg, "internal/protocol") && under(dep, "k8s.io", "sigs.k8s.io"):
				t.Errorf("%s depends on %s, but the protocol knows nothing of Kubernetes", pkg, dep)
			case path.Dir(pkg) == "cmd" && under(dep, "internal"):
				folder := strings.Split(dep, "/")[1]
				if !slices.Contains(users[folder], pkg) {
					users[folder] = append(users[folder], pkg)
				}
			}
		}
	}
	folders, err := os.ReadDir("internal")
	if err != nil || len(folders) > 11 {
		t.Errorf("internal has %d folders (%v): put a new package in one of the eleven, or beside its only user", len(folders), err)
	}
	for _, folder := range folders {
		// The tests and benchmarks are the other user of simulate.
		if name := folder.Name(); len(users[name]) < 2 && name != "dev" && name != "simulate" {
			t.Errorf("internal/%s is used only by %v: move it into that program's own internal folder", name, users[name])
		}
	}
}
