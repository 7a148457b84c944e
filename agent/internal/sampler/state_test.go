package sampler

import (
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestGPUsCountAsAResource(t *testing.T) {
	if got := workingGPUs([]topics.GPUInfo{{UUID: "a"}, {UUID: "b", Fault: "lost"}, {UUID: "c"}}); got != 2 {
		t.Errorf("%d of three GPUs work, with one lost", got)
	}
	used := gpusUsed(topics.Readings{GPUs: []topics.GPU{{UsagePercent: new(50.0)}, {Fault: "lost"}, {UsagePercent: new(75.0)}}})
	if used[topics.ResourceGPU] != 1.25 {
		t.Errorf("used = %v", used)
	}
	if used := gpusUsed(topics.Readings{GPUs: []topics.GPU{{UUID: "mig"}}}); used != nil {
		t.Errorf("a GPU that tells no usage gave %v", used)
	}
}
