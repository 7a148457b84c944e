// Package cluster starts a real Kubernetes control plane, with no nodes, on
// loopback. To share one among a package's tests, start it with sandbox.Main.
package cluster

import (
	"cmp"
	"io/fs"
	"net"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/outvane/outvane/configs"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

// Options says what to start beside etcd and the API server.
type Options struct {
	ControllerManager bool // garbage collection, node taints, Deployments and so on
	Scheduler         bool
	ControllerFlags   []string // more flags for the controller manager
	APIServerFlags    []string
	NoCRDs            bool // leave out Outvane's CRDs
}

// Cluster is a running control plane. It keeps its data across restarts.
type Cluster struct {
	Addr       string       // of the API server
	Kubeconfig string       // the path of an administrator's kubeconfig
	Config     *rest.Config // the same administrator, with no rate limit
	Dynamic    dynamic.Interface

	Etcd              *sandbox.Process
	APIServer         *sandbox.Process
	ControllerManager *sandbox.Process // nil unless asked for
	Scheduler         *sandbox.Process // nil unless asked for

	etcdDir string
	pki     *sandbox.PKI
	http    *http.Client
}

// Start starts a cluster and waits until it serves all that options ask for.
func Start(t sandbox.T, options Options) *Cluster {
	t.Helper()
	c := &Cluster{Addr: sandbox.FreeAddr(t), pki: sandbox.NewPKI(t)}
	c.connect(t)
	signingKey := c.pki.Client("service-accounts").KeyFile
	c.startAPIServer(t, c.startEtcd(t), signingKey, options.APIServerFlags)
	if !options.NoCRDs {
		c.InstallCRDs(t, ownCRDs(t)...)
	}
	// After the CRDs, so that the garbage collector knows them from its start.
	if options.ControllerManager {
		c.ControllerManager = c.startComponent(t, "kube-controller-manager", append([]string{
			"--service-account-private-key-file=" + signingKey,
			"--root-ca-file=" + c.pki.CAFile,
			"--flex-volume-plugin-dir=" + t.TempDir(), // or it makes one under /usr
		}, options.ControllerFlags...))
	}
	if options.Scheduler {
		c.Scheduler = c.startComponent(t, "kube-scheduler", nil)
	}
	return c
}

// startEtcd returns the URL for clients.
func (c *Cluster) startEtcd(t sandbox.T) string {
	t.Helper()
	clients, peers := "http://"+sandbox.FreeAddr(t), "http://"+sandbox.FreeAddr(t)
	c.etcdDir = filepath.Join(t.TempDir(), "etcd")
	c.Etcd = sandbox.Command{
		Path: sandbox.Tool(t, "etcd"),
		Args: []string{
			"--data-dir=" + c.etcdDir,
			"--listen-client-urls=" + clients,
			"--advertise-client-urls=" + clients,
			"--listen-peer-urls=" + peers,
			"--initial-advertise-peer-urls=" + peers,
			"--initial-cluster=default=" + peers,
			// A lone member waits out one election before it serves.
			"--heartbeat-interval=20",
			"--election-timeout=100",
		},
		// As variables, these are ignored by a version that does not know them.
		Env:   []string{"ETCD_UNSAFE_NO_FSYNC=true", "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH},
		Ready: sandbox.Healthy(clients + "/health"),
	}.Start(t)
	return clients
}

func (c *Cluster) startAPIServer(t sandbox.T, etcdURL, signingKey string, flags []string) {
	t.Helper()
	c.APIServer = sandbox.Command{
		Path: sandbox.Tool(t, "kube-apiserver"),
		Args: slices.Concat(c.servingFlags(t, c.Addr), []string{
			"--etcd-servers=" + etcdURL,
			"--client-ca-file=" + c.pki.CAFile,
			"--authorization-mode=RBAC",
			"--service-account-issuer=https://" + c.Addr,
			"--service-account-key-file=" + signingKey,
			"--service-account-signing-key-file=" + signingKey,
			"--service-cluster-ip-range=10.96.0.0/16",
			"--advertise-address=127.0.0.1",
			"--endpoint-reconciler-type=none",            // the others refuse a loopback address
			"--disable-admission-plugins=ServiceAccount", // so Pods need no controller manager
			"--shutdown-send-retry-after=true",           // or open watches hold up a stop for a minute
		}, flags),
		Ready: func() error {
			_, readyErr := c.get(c.Addr, "/readyz")
			_, namespaceErr := c.get(c.Addr, "/api/v1/namespaces/default")
			return cmp.Or(readyErr, namespaceErr)
		},
	}.Start(t)
}

func (c *Cluster) startComponent(t sandbox.T, name string, flags []string) *sandbox.Process {
	t.Helper()
	addr := sandbox.FreeAddr(t)
	return sandbox.Command{
		Path: sandbox.Tool(t, name),
		Args: slices.Concat(c.servingFlags(t, addr), []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false"}, flags),
		Ready: func() error {
			_, err := c.get(addr, "/healthz")
			return err
		},
	}.Start(t)
}

func (c *Cluster) servingFlags(t sandbox.T, addr string) []string {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	return []string{
		"--bind-address=" + host,
		"--secure-port=" + port,
		"--tls-cert-file=" + c.pki.Server.CertFile,
		"--tls-private-key-file=" + c.pki.Server.KeyFile,
	}
}

func ownCRDs(t sandbox.T) []string {
	t.Helper()
	paths, err := fs.Glob(configs.CRDs, "crds/*.yaml")
	must(t, err)
	var manifests []string
	for _, path := range paths {
		manifest, err := configs.CRDs.ReadFile(path)
		must(t, err)
		manifests = append(manifests, string(manifest))
	}
	return manifests
}

func must(t sandbox.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("cluster: %v", err)
	}
}
