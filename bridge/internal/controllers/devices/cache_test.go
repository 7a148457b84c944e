package devices

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

// watched is a source that starts empty.
type watched struct{ *watch.FakeWatcher }

func (watched) List(context.Context, metav1.ListOptions) (*v1alpha1.EdgeDeviceList, error) {
	return &v1alpha1.EdgeDeviceList{}, nil
}

func (w watched) Watch(_ context.Context, o metav1.ListOptions) (watch.Interface, error) {
	if o.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("sendInitialEvents is forbidden")
	}
	return w.FakeWatcher, nil
}

// typical is the EdgeDevice of one of five models, at one of fifty sites, with usage of its own.
func typical(fleet string, i int) v1alpha1.EdgeDevice {
	d := live(isReady)
	for _, condition := range []string{topics.MemoryPressure, topics.DiskPressure, topics.PIDPressure, topics.ThermalPressure, topics.BufferPressure} {
		d.State.Conditions = append(d.State.Conditions, topics.Condition{Type: condition, Reason: "No" + condition})
	}
	name := fmt.Sprintf("device-%06d", i)
	d.State.Capacity.MemoryBytes = int64(1+i%5) << 30
	d.State.Allocatable, d.State.Inventory = d.State.Capacity, topics.Inventory{Hostname: name, OSImage: "Debian GNU/Linux 12 (bookworm)", Architecture: "arm64"}
	d.Sample = &topics.Sample{}
	d.Sample.CPU = &topics.CPU{UsagePercent: float64(i % 97)}
	d.Sample.Memory = &topics.Memory{TotalBytes: d.State.Capacity.MemoryBytes, AvailableBytes: int64(i%89) << 23}
	status := currentStatus(&v1alpha1.EdgeDeviceStatus{}, d, noon.Add(time.Duration(i)*time.Second))
	setUsage(status, d)
	return v1alpha1.EdgeDevice{Status: *status, ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: fmt.Sprint(1e6 + i),
		Labels:      map[string]string{v1alpha1.FleetLabel: fleet, "site": fmt.Sprint(i % 50)},
		Annotations: map[string]string{v1alpha1.EnrolmentAnnotation: ""},
	}}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first leaves what a sync.Pool holds
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// fill returns a cache of the fleet "ours" that has seen some objects, and the bytes that each takes in it.
func fill(t *testing.T, objects []v1alpha1.EdgeDevice) (cache *Cache, each int) {
	synctest.Test(t, func(t *testing.T) {
		source := watched{watch.NewFake()}
		cache = newCache(&kube.Client{Options: kube.Options{Fleet: "ours", Log: zerolog.Nop()}}, source)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { cache.Run(ctx) })
		synctest.Wait()
		before := liveHeap()
		for _, object := range objects {
			decoded := &v1alpha1.EdgeDevice{}
			text, err := json.Marshal(&object)
			if err := cmp.Or(err, json.Unmarshal(text, decoded)); err != nil {
				t.Fatal(err)
			}
			source.Add(decoded)
		}
		synctest.Wait()
		each = (liveHeap() - before) / len(objects)
	})
	return cache, each
}

func TestTheCacheKeepsLittleOfItsOwnDevicesAndOnlyTheNamesOfOthers(t *testing.T) {
	for fleet, most := range map[string]int{"ours": 3200, "theirs": 500} {
		var objects []v1alpha1.EdgeDevice
		for i := range 1000 {
			objects = append(objects, typical(fleet, i))
		}
		cache, each := fill(t, objects)
		if t.Logf("%s: %d bytes each", fleet, each); each > most {
			t.Errorf("%s: a device takes %d bytes, want at most %d", fleet, each, most)
		}
		for _, want := range objects {
			if fleet != "ours" {
				want = v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{
					Name: want.Name, UID: want.UID, ResourceVersion: want.ResourceVersion, Labels: map[string]string{v1alpha1.FleetLabel: fleet},
				}}
			}
			if got := cache.Get(want.Name); !equality.Semantic.DeepEqual(got, &want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
	}
}
