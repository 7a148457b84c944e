package view

import "time"

// Objects lists the assigned objects, the worst first.
type Objects struct {
	Status Status `json:"status"`
	// Kinds are those of all objects, for the filter.
	Kinds   []string    `json:"kinds,omitempty"`
	Objects []ObjectRow `json:"objects"`
	Paging  Paging      `json:"paging"`
}

// ObjectRef names an object.
type ObjectRef struct {
	// Kind is spelled as for kubectl and outvane, such as edgeservice.
	Kind string `json:"kind"`
	// Namespace is empty for a kind that has none.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ObjectRow is an object's summary, as a row of a list.
type ObjectRow struct {
	ObjectRef
	// KindName is for people, such as EdgeService.
	KindName string `json:"kindName"`
	Health   Health `json:"health"`
	// State is a word or two, such as Ready, Complete or Halted, and Message says why.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	// Ready, Failed and Unknown count devices among the Assigned. The rest are in progress.
	Assigned int `json:"assigned"`
	Ready    int `json:"ready"`
	Failed   int `json:"failed"`
	Unknown  int `json:"unknown"`
	// Verified is the time of the newest evidence for the status.
	Verified time.Time `json:"verified,omitzero"`
	Rollout  *Rollout  `json:"rollout,omitempty"`
}

// Object is one object and its devices, the worst first.
type Object struct {
	Status Status `json:"status"`
	ObjectRow
	Generation int64          `json:"generation,omitempty"`
	Devices    []ObjectDevice `json:"devices"`
	Paging     Paging         `json:"paging"`
	Metrics    []Metric       `json:"metrics,omitempty"`
}

// ObjectDevice is the state of an object on one device.
type ObjectDevice struct {
	Name    string `json:"name"`
	Health  Health `json:"health"`
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

// Metric is one name's values over all reports.
type Metric struct {
	Name string  `json:"name"`
	Sum  float64 `json:"sum"`
	Min  float64 `json:"min"`
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

// Rollout says how far a change has come. Its fields are as in an object's status.
type Rollout struct {
	// Phase is Progressing, Paused, Halted or Complete.
	Phase          string     `json:"phase"`
	Message        string     `json:"message,omitempty"`
	Revision       int64      `json:"revision"`
	StableRevision int64      `json:"stableRevision"`
	Started        time.Time  `json:"started,omitzero"`
	Wave           int        `json:"wave"`
	Waves          []Wave     `json:"waves,omitempty"`
	SoakSeconds    int64      `json:"soakSeconds"`
	SoakedSeconds  int64      `json:"soakedSeconds"`
	Failed         int        `json:"failed"`
	MaxFailures    int        `json:"maxFailures"`
	Revisions      []Revision `json:"revisions,omitempty"`
}

// Wave is one wave of a rollout.
type Wave struct {
	Target    string    `json:"target"`
	Size      int       `json:"size"`
	Sent      int       `json:"sent"`
	Updated   int       `json:"updated"`
	Failed    int       `json:"failed"`
	Devices   []string  `json:"devices,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Completed time.Time `json:"completed,omitzero"`
}

// Revision is a stored version of an object, without its contents.
type Revision struct {
	Revision    int64     `json:"revision"`
	Time        time.Time `json:"time"`
	ChangeCause string    `json:"changeCause,omitempty"`
	Outcome     string    `json:"outcome,omitempty"`
}
