// Package v1alpha1 holds the Kubernetes objects of the API group outvane.dev.
//
// +kubebuilder:object:generate=true
// +groupName=outvane.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these objects.
var GroupVersion = schema.GroupVersion{Group: "outvane.dev", Version: "v1alpha1"}

// AddToScheme registers these objects.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&EdgeDevice{}, &EdgeDeviceList{},
		&EdgeGroup{}, &EdgeGroupList{},
		&EdgeService{}, &EdgeServiceList{},
		&EdgeConfig{}, &EdgeConfigList{},
		&EdgeReport{}, &EdgeReportList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Labels and annotations.
const (
	// FleetLabel gives an object to a fleet's bridge. Without it, the kinds of
	// this package belong to DefaultFleet, and other kinds to none.
	FleetLabel = "outvane.dev/fleet"
	// DefaultFleet is the fleet of agents and bridges that are given no other.
	DefaultFleet = "default"
	// MaintenanceLabel, on an EdgeDevice, silences its alerts, unless its value is "false".
	MaintenanceLabel = "outvane.dev/maintenance"
	// DeviceLabelPrefix starts the labels from a device's enrolment and its first contact.
	DeviceLabelPrefix = "device.outvane.dev/"
	// EnrolmentAnnotation is the bridge's record, on an EdgeDevice, of the newest signed labels.
	// It is empty for a device that has made contact without signed labels.
	EnrolmentAnnotation = "outvane.dev/enrolment"
	// RequestedLabelsAnnotation, on an EdgeDevice, holds the label changes that the device asks for, as arguments of kubectl label.
	RequestedLabelsAnnotation = "outvane.dev/requested-labels"
	// DevicesAnnotation assigns an object to devices by name, comma-separated.
	DevicesAnnotation = "outvane.dev/devices"
	// SelectorAnnotation assigns an object to the EdgeDevices that a label selector matches.
	SelectorAnnotation = "outvane.dev/selector"
)

// The annotations that adjust a rule for one object.
const (
	// AllowVIPAnnotation, on a Service, lets devices give their addresses the ipMode VIP.
	AllowVIPAnnotation = "outvane.dev/allow-vip"
	// CombineAnnotation, on a Sedna service, says how numbers combine, as in "queue=sum,latency=max".
	CombineAnnotation = "outvane.dev/combine"
	// DeviceHostnamesAnnotation, if "false", stops an address from getting its device's name as hostname.
	DeviceHostnamesAnnotation = "outvane.dev/device-hostnames"
	// WriteIndicatorsAnnotation, on a ServiceProfileDescriptor, lets devices write indicators into the spec.
	WriteIndicatorsAnnotation = "outvane.dev/write-indicators"
)
