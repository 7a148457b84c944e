package v1alpha1

// MaxDevicesAtFault bounds [DeviceFaults.DevicesAtFault].
const MaxDevicesAtFault = 50

// The reasons of a [DeviceFault], beside [ReasonBrokerUnreachable]. An EdgeGroup
// uses FaultUnhealthy, and the reasons of its devices' Ready conditions.
const (
	FaultFailed        = "Failed"        // it reports a failure
	FaultStale         = "Stale"         // the bridge has lost contact with it
	FaultNoReport      = "NoReport"      // a report is missing, expired or unreadable
	FaultOldGeneration = "OldGeneration" // it reports on another generation of the object
	FaultInProgress    = "InProgress"    // it reports that it is not ready, or not complete, yet
	FaultUnhealthy     = "Unhealthy"     // it is Ready, and has an unhealthy condition
)

// DeviceFaults says which of an object's devices are not as they should be.
type DeviceFaults struct {
	// The first 50 devices that are at fault: the worst first, and then by name.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	DevicesAtFault []DeviceFault `json:"devicesAtFault,omitempty"`
	// How many devices are at fault beyond those in devicesAtFault.
	MoreAtFault int32 `json:"moreAtFault,omitempty"`
}

// DeviceFault is what is wrong with one device.
type DeviceFault struct {
	// The device's name.
	Name string `json:"name"`
	// The cause, in CamelCase, for programs.
	Reason string `json:"reason"`
	// The detail, for people. It may be the device's own text.
	Message string `json:"message,omitempty"`
}

// ListFaults keeps the first [MaxDevicesAtFault] of all, and counts the rest.
func ListFaults(all []DeviceFault) DeviceFaults {
	listed := min(len(all), MaxDevicesAtFault)
	return DeviceFaults{DevicesAtFault: append([]DeviceFault(nil), all[:listed]...), MoreAtFault: int32(len(all) - listed)}
}

// Count returns how many devices are at fault, listed or not.
func (f DeviceFaults) Count() int { return len(f.DevicesAtFault) + int(f.MoreAtFault) }
