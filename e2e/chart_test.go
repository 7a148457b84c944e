package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

const (
	chartNamespace = "outvane"
	anyFleet       = "any-fleet"
)

// chartAccount is the account and roles of anyFleet, with every kind and node mode, and a rule for Cameras.
var chartAccount string

// helmCommand runs in configs/helm/testdata, among the files of values.
func helmCommand(t sandbox.T, args ...string) sandbox.Command {
	return sandbox.Command{
		Path: sandbox.Tool(t, "helm"), Dir: filepath.Join(sandbox.Root(t), "configs/helm/testdata"),
		Args: append(args, "--namespace", chartNamespace),
	}
}

func renderChartAccount(t sandbox.T) string {
	out, err := helmCommand(t, "template", anyFleet, "../outvane", "--show-only", "templates/rbac.yaml",
		"--values", "least.yaml,rights.yaml,camera.yaml", "--set", "fleet="+anyFleet).Output(t)
	if err != nil {
		t.Fatalf("%v", err)
	}
	// A test may run a second fleet under the same account. The install test runs with the Lease's name pinned.
	return strings.Replace(out, "resourceNames: [outvane-bridge-"+anyFleet+"], ", "", 1)
}

// joinCluster puts a stack on a cluster, where its bridges run as the chart's account.
func joinCluster(s *stack.Stack, c *cluster.Cluster) {
	s.T.Helper()
	manifests := "{apiVersion: v1, kind: Namespace, metadata: {name: " + chartNamespace + "}}\n" + strings.ReplaceAll(chartAccount, anyFleet, s.Fleet)
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		// Not with kubectl, which would cost more than many a test. A new cluster may still lack kube-node-lease.
		sandbox.Eventually(s.T, "the chart's account is made", func() error {
			if _, err := createManifest(c, manifest); !apierrors.IsAlreadyExists(err) {
				return err
			}
			return nil
		})
	}
	awaitRights(s.T, c, s.Fleet, true, "resource: nodes, verb: list",
		"group: coordination.k8s.io, resource: leases, verb: create, namespace: "+chartNamespace,
		"group: coordination.k8s.io, resource: leases, verb: create, namespace: kube-node-lease")
	s.Cluster, s.Kubeconfig = c, chartKubeconfig(s.T, c, s.Fleet)
}

func createManifest(c *cluster.Cluster, manifest string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		return nil, err
	}
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return c.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(context.Background(), object, metav1.CreateOptions{})
}

func chartUser(release string) string {
	return "system:serviceaccount:" + chartNamespace + ":" + release + "-bridge"
}

// chartKubeconfig gives a release's account in its own namespace, as a pod has it.
func chartKubeconfig(t sandbox.T, c *cluster.Cluster, release string) string {
	t.Helper()
	path := c.KubeconfigFor(t, chartUser(release))
	config, err := clientcmd.LoadFromFile(path)
	if err == nil {
		config.Contexts[config.CurrentContext].Namespace = chartNamespace
		err = clientcmd.WriteToFile(*config, path)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

// awaitRights waits until the API server allows, or refuses, each request to a release's account.
func awaitRights(t sandbox.T, c *cluster.Cluster, release string, allowed bool, requests ...string) {
	t.Helper()
	for _, request := range requests {
		sandbox.Eventually(t, "the right to "+request, func() error {
			review, err := createManifest(c, fmt.Sprintf(`{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
  spec: {user: %q, groups: [system:authenticated, system:serviceaccounts], resourceAttributes: {%s}}}`, chartUser(release), request))
			if err != nil {
				return err
			}
			if got, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); got != allowed {
				return fmt.Errorf("allowed is %v", got)
			}
			return nil
		})
	}
}

// chartCluster is a cluster that has only what Helm puts there.
type chartCluster struct {
	*cluster.Cluster
	t *testing.T
}

func (c chartCluster) tryHelm(args ...string) (string, error) {
	return helmCommand(c.t, append(args, "--kubeconfig", c.Kubeconfig)...).Output(c.t)
}

// deploy installs or upgrades a release, and returns its notes.
func (c chartCluster) deploy(release string, args ...string) string {
	c.t.Helper()
	notes, err := c.tryHelm(slices.Concat([]string{"upgrade", "--install", release, "../outvane", "--values", "least.yaml"}, args)...)
	if err != nil {
		c.t.Fatal(err)
	}
	return notes
}

func (c chartCluster) expectCRDOwner(release string) {
	c.t.Helper()
	owners := c.Kubectl(c.t, "get", "crds", "-o", `jsonpath={.items[*].metadata.annotations.meta\.helm\.sh/release-name}`)
	crds, _ := filepath.Glob("../configs/crds/*.yaml")
	if want := slices.Repeat([]string{release}, len(crds)); !slices.Equal(strings.Fields(owners), want) {
		c.t.Fatalf("the CRDs belong to %q, want %q", owners, want)
	}
}

// admitPods makes each Deployment's pod, since Pod Security only warns of a Deployment.
func (c chartCluster) admitPods(want int) {
	c.t.Helper()
	var list struct {
		Items []struct {
			Spec struct {
				Template struct{ Spec json.RawMessage }
			}
		}
	}
	if err := json.Unmarshal([]byte(c.Kubectl(c.t, "get", "deployments", "-n", chartNamespace, "-o", "json")), &list); err != nil || len(list.Items) != want {
		c.t.Fatalf("found %d Deployments, want %d: %v", len(list.Items), want, err)
	}
	const pod = `{apiVersion: v1, kind: Pod, metadata: {generateName: pod-, namespace: ` + chartNamespace + `}, spec: %s}`
	for _, deployment := range list.Items {
		if _, err := createManifest(c.Cluster, fmt.Sprintf(pod, deployment.Spec.Template.Spec)); err != nil {
			c.t.Error(err)
		}
	}
	if _, err := createManifest(c.Cluster, fmt.Sprintf(pod, `{containers: [{name: c, image: c}]}`)); !apierrors.IsForbidden(err) {
		c.t.Errorf("the restricted level is not in force: a plain pod got %v", err)
	}
}

func TestTheChartFromInstallToUninstall(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	c := chartCluster{cluster.Start(t, cluster.Options{NoCRDs: true}), t}
	c.Apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: `+chartNamespace+`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	c.deploy("first", "--set", "fleet="+s.Fleet+",history.enabled=false") // the upgrade below adds the volume
	c.expectCRDOwner("first")

	// The default role is enough for a device, and allows little else.
	s.Cluster, s.Kubeconfig = c.Cluster, chartKubeconfig(t, c.Cluster, "first")
	bridge := s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	s.AwaitReason(agent.Name, "EdgeReady")
	for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
		for _, resource := range []string{
			"resource: secrets, namespace: " + chartNamespace, "resource: configmaps, namespace: " + chartNamespace,
			"resource: nodes", "resource: nodes, subresource: status",
			"group: apps, resource: deployments, namespace: default", "group: apps, resource: deployments, subresource: status, namespace: default",
			"group: coordination.k8s.io, resource: leases, namespace: kube-node-lease",
		} {
			awaitRights(t, c.Cluster, "first", false, resource+", verb: "+verb)
		}
	}
	awaitRights(t, c.Cluster, "first", false, "group: coordination.k8s.io, resource: leases, verb: update, name: other, namespace: "+chartNamespace)

	// An upgrade brings a CRD up to date, and widens the role by what is switched on.
	c.Kubectl(t, "patch", "crd/edgegroups.outvane.dev", "--field-manager=helm", "--type=json", "-p", `[{"op": "remove", "path": "/spec/names/categories"}]`)
	c.deploy("first", "--set", "fleet="+s.Fleet+",kinds.deployments=true,nodes=augment")
	if got := c.Kubectl(t, "get", "crd/edgegroups.outvane.dev", "-o", "jsonpath={.spec.names.categories[0]}"); got != "outvane" {
		t.Errorf("the upgrade left the CRD's category %q", got)
	}
	awaitRights(t, c.Cluster, "first", true,
		"group: apps, resource: deployments, subresource: status, verb: update", "resource: nodes, subresource: status, verb: patch")
	awaitRights(t, c.Cluster, "first", false,
		"group: apps, resource: deployments, verb: update", "resource: nodes, verb: patch", "group: batch, resource: jobs, verb: list")

	// Another fleet shares the CRDs. Another release for the same fleet is refused.
	c.Kubectl(t, "create", "namespace", "shops")
	c.Kubectl(t, "create", "namespace", "010")
	everything := []string{"--values", "rights.yaml,camera.yaml,everything.yaml"}
	if notes := c.deploy("second", everything...); !strings.Contains(notes, "the release "+chartNamespace+"/first") {
		t.Errorf("the notes do not say who keeps the CRDs:\n%s", notes)
	}
	c.admitPods(3)
	if _, err := c.tryHelm("install", "third", "../outvane", "--values", "least.yaml", "--set", "fleet="+s.Fleet); err == nil || !strings.Contains(err.Error(), "outvane-bridge-"+s.Fleet) {
		t.Errorf("a second release for one fleet got %v", err)
	}

	c.Apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: lyon, namespace: `+chartNamespace+`}, stringData: {bundle.yaml: "fleet: lyon"}}`)
	if _, err := c.tryHelm("install", "third", "../outvane", "--values", "least.yaml", "--set", "broker.url=,broker.bundleSecret=lyon"); err == nil || !strings.Contains(err.Error(), "--set-string fleet=lyon") {
		t.Errorf("another fleet's bundle got %v", err)
	}

	// The objects outlive the release, and another can take up the CRDs.
	if err := bridge.Stop(); err != nil {
		t.Fatal(err)
	}
	if _, err := c.tryHelm("uninstall", "first"); err != nil {
		t.Fatal(err)
	}
	c.deploy("second", append(everything, "--set", "crds=own", "--take-ownership")...)
	c.expectCRDOwner("second")
	c.Kubectl(t, "get", "persistentvolumeclaim", "first-bridge", "-n", chartNamespace)
	if _, err := s.Device(agent.Name); err != nil {
		t.Errorf("the device did not outlive its release: %v", err)
	}
}

func TestTheChartsAccountLeadsAndRegistersNodes(t *testing.T) {
	s := newStack(t)
	s.StartBridge("--nodes", "register")
	agent := s.StartAgent(named(s, "a"))
	s.Cluster.Kubectl(t, "get", "lease", "-n", chartNamespace, "outvane-bridge-"+s.Fleet)
	sandbox.Eventually(t, "the Node has a Lease", func() error {
		_, err := s.Cluster.TryKubectl(t, "get", "lease", "-n", "kube-node-lease", agent.Name)
		return err
	})
}
