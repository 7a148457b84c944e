package series

import (
	"slices"

	"github.com/outvane/outvane/topics"
)

func containersOf(s *topics.Sample) []topics.Container { return s.Containers }
func containerName(c topics.Container) string          { return c.Name }

// workloadStates are the series made from the text fields of units and containers.
var workloadStates = []section{
	each(list(func(s *topics.Sample) []topics.Unit { return s.Units }, func(u topics.Unit) string { return u.Name }), []string{"unit"},
		gauge("unit_running", "1 while the unit is active, and not crash-looping.",
			func(u topics.Unit) reading { return stateIn(u.State, topics.StateRunning) }),
		gauge("unit_failed", "1 while the unit is failed or crash-looping.",
			func(u topics.Unit) reading { return stateIn(u.State, topics.StateFailed, topics.StateCrashLooping) }),
	),
	each(list(containersOf, containerName), []string{"container"},
		gauge("container_running", "1 while the container runs, and is not crash-looping.",
			func(c topics.Container) reading { return stateIn(c.State, topics.StateRunning) }),
		gauge("container_failed", "1 while the container is failed or crash-looping.",
			func(c topics.Container) reading {
				return stateIn(c.State, topics.StateFailed, topics.StateCrashLooping)
			}),
	),
	each(images, []string{"container", "image"}, gauge("container_info", "1, with the container's image.", flag)),
}

func stateIn(state string, states ...string) reading {
	if state == "" {
		return reading{}
	}
	return flag(slices.Contains(states, state))
}

var images = within(containersOf, containerName, func(out rows[bool], c topics.Container, name string) {
	if c.Image != "" {
		out.add(true, name, labelValue(c.Image))
	}
})
