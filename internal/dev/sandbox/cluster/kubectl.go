package cluster

import (
	"path"
	"strings"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// Kubectl runs kubectl as the administrator, unless args give another
// --kubeconfig, and returns its standard output. An error fails t.
func (c *Cluster) Kubectl(t sandbox.T, args ...string) string {
	t.Helper()
	out, err := c.TryKubectl(t, args...)
	must(t, err)
	return out
}

// TryKubectl is Kubectl with an error, which quotes the standard error.
func (c *Cluster) TryKubectl(t sandbox.T, args ...string) (string, error) {
	t.Helper()
	return c.kubectl(t, "", args...)
}

// Apply applies YAML manifests. An error fails t.
func (c *Cluster) Apply(t sandbox.T, manifests string) {
	t.Helper()
	must(t, c.TryApply(t, manifests))
}

// TryApply is Apply with an error.
func (c *Cluster) TryApply(t sandbox.T, manifests string) error {
	t.Helper()
	_, err := c.kubectl(t, manifests, "apply", "-f", "-")
	return err
}

// InstallCRDs applies CustomResourceDefinitions and waits until their kinds can be used.
func (c *Cluster) InstallCRDs(t sandbox.T, manifests ...string) {
	t.Helper()
	// On the server, because a large CRD does not fit in kubectl's annotation.
	out, err := c.kubectl(t, strings.Join(manifests, "\n---\n"), "apply", "--server-side", "-o", "name", "-f", "-")
	must(t, err)
	var resources []string
	for name := range strings.FieldsSeq(out) {
		resources = append(resources, path.Base(name))
	}
	// Discovery lags behind the Established condition, so ask as a client would.
	sandbox.Eventually(t, "the CRDs to be served", func() error {
		_, err := c.TryKubectl(t, "get", strings.Join(resources, ","))
		return err
	})
}

func (c *Cluster) kubectl(t sandbox.T, stdin string, args ...string) (string, error) {
	t.Helper()
	return sandbox.Command{
		Path:  sandbox.Tool(t, "kubectl"),
		Args:  args,
		Env:   []string{"KUBECONFIG=" + c.Kubeconfig},
		Dir:   ".", // relative paths mean what they do to the caller
		Stdin: stdin,
	}.Output(t)
}
