// Package gpuwire is what outvane-nvml tells the process that started it.
//
// For each line on its standard input, outvane-nvml writes one [Answer] as a
// line of JSON. It exits when its input closes, and after an answer that has
// Fault or NoLibrary, since only a new process loads the library anew.
package gpuwire

import (
	"time"

	"github.com/outvane/outvane/topics"
)

// An Answer is one reading of every GPU.
type Answer struct {
	// NoLibrary says that NVML is not installed.
	NoLibrary bool `json:"noLibrary,omitempty"`
	// Fault says why NVML as a whole does not work.
	Fault         string `json:"fault,omitempty"`
	DriverVersion string `json:"driverVersion,omitempty"`
	GPUs          []GPU  `json:"gpus,omitempty"`
	// Took is how long NVML needed.
	Took time.Duration `json:"tookNanoseconds,omitempty"`
}

// A GPU is one device. Its UUID is empty if it failed before it gave one.
type GPU struct {
	Model string `json:"model,omitempty"`
	topics.GPU
}
