package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

// pageBlock is one block of commands in the manual, and the output that is shown under it.
type pageBlock struct{ commands, shown []string }

func readPageBlocks(t *testing.T, page string) (blocks []pageBlock) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(sandbox.Root(t), "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, fence := range regexp.MustCompile("(?s)```(\\w*)\n(.*?)\n```").FindAllStringSubmatch(string(text), -1) {
		switch lines := strings.Split(fence[2], "\n"); fence[1] {
		case "sh":
			blocks = append(blocks, pageBlock{commands: lines})
		case "text":
			blocks[len(blocks)-1].shown = lines
		default:
			t.Fatalf("%s has a block that is neither run nor compared: %s", page, fence[0])
		}
	}
	return blocks
}

// shownPattern lets … stand for anything, and columns be of any width.
func shownPattern(line string) string {
	return "^" + strings.ReplaceAll(strings.Join(strings.Fields(regexp.QuoteMeta(line)), " +"), "…", ".*") + "$"
}

func TestTheInstallPageWorksAsWritten(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{NoCRDs: true})
	bin, work, host := t.TempDir(), shortDir(t), sandbox.FreeAddr(t)+" --device-port "+portOf(sandbox.FreeAddr(t))
	for _, program := range []string{
		sandbox.Build(t, "outvane"), sandbox.Build(t, "outvane-agent"), sandbox.Build(t, "outvane-bridge"),
		sandbox.Tool(t, "mosquitto"), sandbox.Tool(t, "kubectl"),
	} {
		if err := os.Symlink(program, filepath.Join(bin, filepath.Base(program))); err != nil {
			t.Fatal(err)
		}
	}

	early := sandbox.WriteFile(t, "bridge.yaml", "format: 1\nrole: bridge\nbroker: "+sandbox.StartBroker(t, sandbox.BrokerOptions{}).URL)
	awaitFailure(t, sandbox.Command{Path: sandbox.Build(t, "outvane"), Args: []string{"doctor", "--bundle", early, "--kubeconfig", c.Kubeconfig}},
		"^BROKEN +CRDs .*outvane crds")

	// One shell takes the commands in turn, and stops at the first that fails.
	const separator = "--- next block ---"
	blocks := readPageBlocks(t, "guides/install.md")
	ownAddresses := strings.NewReplacer("broker.example.com", host, "127.0.0.1:9465", sandbox.FreeAddr(t))
	script := "set -e -o pipefail\ntrap 'tail -n 20 *.log >&2; kill $(jobs -p); wait' EXIT\n"
	for _, block := range blocks {
		for _, command := range block.commands {
			script += fmt.Sprintf("echo %s >&2\n%s\n", shellQuoted("$ "+command), ownAddresses.Replace(command))
		}
		script += "echo " + separator + "\n"
	}
	script += "until grep -q 'lost the broker' agent.log; do sleep 0.1; done\n"
	out, err := sandbox.Command{
		Path: "bash", Args: []string{sandbox.WriteFile(t, "install.sh", script)}, Dir: work,
		// The interval spares doctor ten seconds of waiting for a sample.
		Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "KUBECONFIG=" + c.Kubeconfig, "OUTVANE_INTERVAL=1s", "OUTVANE_DATA_DIR=" + t.TempDir()},
	}.Output(t)
	t.Log(out)
	if err != nil {
		t.Fatal(err)
	}
	for i, printed := range strings.Split(out, separator)[:len(blocks)] {
		for _, line := range blocks[i].shown {
			if err := showsAll(printed, shownPattern(line)); err != nil {
				t.Errorf("after %q: %v", blocks[i].commands, err)
			}
		}
	}
	if left := c.Kubectl(t, "get", "edgedevices", "-o", "name"); left != "" {
		t.Errorf("after retire, the cluster still has %s", left)
	}
}

func shellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
