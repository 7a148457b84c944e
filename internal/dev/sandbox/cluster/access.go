package cluster

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: sandbox
contexts:
- name: sandbox
  context: {cluster: sandbox, user: sandbox}
clusters:
- name: sandbox
  cluster: {server: %q, certificate-authority: %q}
users:
- name: sandbox
  user: {client-certificate: %q, client-key: %q}
`

// connect makes the administrator's clients.
func (c *Cluster) connect(t sandbox.T) {
	t.Helper()
	admin := c.identity("admin", []string{"system:masters"})
	c.Kubeconfig, c.Config = c.kubeconfig(t, admin), c.config(t, admin)
	var err error
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	must(t, err)
	c.http = &http.Client{
		Transport: &http.Transport{TLSClientConfig: c.pki.TLSConfig(admin), DisableKeepAlives: true},
		Timeout:   sandbox.Timeout,
	}
}

// KubeconfigFor returns the path of a kubeconfig for a user who may do only what
// RBAC grants. A service account is the user system:serviceaccount:NAMESPACE:NAME.
func (c *Cluster) KubeconfigFor(t sandbox.T, user string, groups ...string) string {
	t.Helper()
	return c.kubeconfig(t, c.identity(user, groups))
}

// ConfigFor is KubeconfigFor for a client in this process.
func (c *Cluster) ConfigFor(t sandbox.T, user string, groups ...string) *rest.Config {
	return c.config(t, c.identity(user, groups))
}

func (c *Cluster) identity(user string, groups []string) sandbox.Cert {
	if account, ok := strings.CutPrefix(user, "system:serviceaccount:"); ok {
		namespace, _, _ := strings.Cut(account, ":")
		groups = append([]string{"system:serviceaccounts", "system:serviceaccounts:" + namespace}, groups...)
	}
	return c.pki.Issue(sandbox.CertOptions{Name: user, Groups: groups})
}

func (c *Cluster) kubeconfig(t sandbox.T, cert sandbox.Cert) string {
	t.Helper()
	return sandbox.WriteFile(t, "kubeconfig",
		fmt.Sprintf(kubeconfigFormat, "https://"+c.Addr, c.pki.CAFile, cert.CertFile, cert.KeyFile))
}

func (c *Cluster) config(t sandbox.T, cert sandbox.Cert) *rest.Config {
	config := &rest.Config{
		Host:            "https://" + c.Addr,
		TLSClientConfig: rest.TLSClientConfig{CAFile: c.pki.CAFile, CertFile: cert.CertFile, KeyFile: cert.KeyFile},
		QPS:             -1,
	}
	// Given only the files, client-go would go on reading them after the test has removed them.
	if err := rest.LoadTLSFiles(config); err != nil {
		t.Fatalf("%v", err)
	}
	return config
}

func (c *Cluster) get(addr, path string) (string, error) {
	response, err := c.http.Get("https://" + addr + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}
