package scale

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

const (
	faultPeriod = 2 * time.Second
	// faultLimit is how long a fault is waited for.
	faultLimit = 20 * time.Second
)

// faultTimes are from a fault on a device until a watcher sees it in the status.
type faultTimes []time.Duration

func (f faultTimes) within(limit time.Duration) bool { return len(f) > 0 && slices.Max(f) <= limit }

func (f faultTimes) String() string {
	if len(f) == 0 {
		return "none was timed"
	}
	sorted := slices.Sorted(slices.Values(f))
	worst := millis(sorted[len(f)-1])
	if !f.within(faultLimit) {
		worst = fmt.Sprint("over ", faultLimit)
	}
	return fmt.Sprintf("a median of %s and a worst of %s in %d", millis(sorted[len(f)/2]), worst, len(f))
}

// timeFaults gives a fault, every faultPeriod, to one of the devices that connected first and one of
// those that connected last. It sorts the times by whether the device had an EdgeDevice at that moment.
func (s *system) timeFaults(fleet *simulate.Fleet, devices int, during time.Duration) (made, unmade faultTimes) {
	var mu sync.Mutex
	var timing sync.WaitGroup
	used, connected := map[int]bool{}, 0
	for first, end := 0, time.Now().Add(during); time.Now().Before(end); first++ {
		pass(s.T, faultPeriod)
		for connected < devices && fleet.Device(connected).Status().Link.Connected {
			connected++
		}
		for _, i := range []int{first, connected - 1 - first} {
			if i < 0 || i >= connected || used[i] {
				continue
			}
			used[i] = true
			timing.Go(func() {
				took, hadObject := s.timeFault(fleet.Device(i))
				mu.Lock()
				defer mu.Unlock()
				if hadObject {
					made = append(made, took)
				} else {
					unmade = append(unmade, took)
				}
			})
		}
	}
	timing.Wait()
	return made, unmade
}

// timeFault returns more than faultLimit for a fault that does not arrive.
func (s *system) timeFault(device *simulate.Device) (took time.Duration, hadObject bool) {
	ctx, cancel := context.WithCancel(lifetime(s.T))
	defer cancel()
	objects := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgedevices"))
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + device.Name(), ResourceVersion: "0"}
	list, err := objects.List(ctx, options)
	check(s.T, err)
	watcher, err := objects.Watch(ctx, options)
	check(s.T, err)
	defer watcher.Stop()

	start := time.Now()
	check(s.T, device.SetPressure(true))
	defer time.AfterFunc(faultLimit, watcher.Stop).Stop()
	for event := range watcher.ResultChan() {
		if object, ok := event.Object.(*unstructured.Unstructured); ok {
			if problems, _, _ := unstructured.NestedString(object.Object, "status", "problems"); problems == topics.MemoryPressure {
				return time.Since(start), len(list.Items) > 0
			}
		}
	}
	return faultLimit + time.Second, len(list.Items) > 0
}
