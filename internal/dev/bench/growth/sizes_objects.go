package growth

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// Each program reports at the same pace at either size. Reports that come together are sent and
// written as one, so a job that ends within a second would do less for each than a longer one.
const reportRounds, reportPeriod = 10, time.Second

// site is a fleet of one device, with the EdgeServices that it is assigned.
type site struct {
	t        sandbox.T
	name     string
	agent    *stack.Agent
	bridge   *stack.Bridge
	services dynamic.ResourceInterface
}

func startSite(t sandbox.T, c *cluster.Cluster) site {
	s, name := newStack(t), "site-"+rand.String(8) // the cluster keeps the EdgeDevices of earlier ones
	s.Fleet, s.Cluster = name, c
	services := c.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgeservices")).Namespace(metav1.NamespaceDefault)
	// Or the next bridge would hold these too.
	t.Cleanup(func() {
		check(t, services.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	bridge, agent := s.StartBridge("--history=false"), s.StartAgent(name)
	s.AwaitDevice(name, "is known", func(d *v1alpha1.EdgeDevice) bool { return len(d.Status.Conditions) > 0 })
	return site{t, name, agent, bridge, services}
}

// assign returns when the device holds the services, and each has a status.
func (s site) assign(count int) {
	for i := range count {
		service := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"config": map[string]any{"text": strings.Repeat("x", 1000)}}}}
		service.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("EdgeService"))
		service.SetName(fmt.Sprint("service-", i))
		service.SetLabels(map[string]string{"outvane.dev/fleet": s.name})
		service.SetAnnotations(map[string]string{"outvane.dev/devices": s.name})
		_, err := s.services.Create(context.Background(), service, metav1.CreateOptions{})
		check(s.t, err)
	}
	s.awaitAll("assigned")
	for i := range count {
		s.agent.Do(http.MethodGet, fmt.Sprintf("/v1/assignments/edgeservice/default/service-%d?wait=1m", i), "")
	}
}

// awaitAll waits until a count in the status of each service is 1.
func (s site) awaitAll(field string) {
	sandbox.Eventually(s.t, "each service to be "+field, func() error {
		list, err := s.services.List(context.Background(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, service := range list.Items {
			if n, _, _ := unstructured.NestedInt64(service.Object, "status", field); n != 1 {
				time.Sleep(200 * time.Millisecond) // these lists would keep the API server from the bridge's writes
				return fmt.Errorf("%s is not", service.GetName())
			}
		}
		return nil
	})
}

// assignments goes from creating the services, one by one, until a program has fetched each.
func assignments(t sandbox.T, c *cluster.Cluster, count int) bothEnds {
	s := startSite(t, c)
	costs := startMeasuringBoth(t, s.agent, s.bridge)
	s.assign(count)
	return costs()
}

// reports has a program for each service send its numbers, and then turn Ready. It ends when each status shows that.
func reports(t sandbox.T, c *cluster.Cluster, count int) bothEnds {
	s := startSite(t, c)
	s.assign(count)
	costs := startMeasuringBoth(t, s.agent, s.bridge)
	for round, tick := 1, time.Tick(reportPeriod); round <= reportRounds; round++ {
		<-tick
		phase := "Pending"
		if round == reportRounds {
			phase = "Ready"
		}
		for i := range count {
			s.agent.Do(http.MethodPut, fmt.Sprint("/v1/reports/edgeservice/default/service-", i),
				fmt.Sprintf(`{"status":{"phase":%q},"metrics":{"fps":%d},"counters":{"frames":%[2]d}}`, phase, round))
		}
	}
	s.awaitAll("ready")
	return costs()
}
