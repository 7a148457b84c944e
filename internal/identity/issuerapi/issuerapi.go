// Package issuerapi is what the tool and the bridge's issuer say to each other. It travels over
// MQTT, so that it is the same with and without a cluster. Every request can be repeated.
package issuerapi

import (
	"encoding/json"
	"iter"
	"time"
)

// RequestTopic returns where the tool sends a [Request].
func RequestTopic(fleet string) string { return "outvane/v1/" + fleet + "/issuer/request" }

// ReplyTopic returns where the bridge sends the parts of a [Reply].
func ReplyTopic(fleet string) string { return "outvane/v1/" + fleet + "/issuer/reply" }

// Split yields the items in parts whose JSON is well within the broker's limit of 1 MiB.
func Split[T Grant | JoiningDevice | Certificate | string | []byte](items []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start, size := 0, 0
		for i, item := range items {
			text, _ := json.Marshal(item) // none holds anything that could fail
			if size += len(text); size > 256<<10 || i == len(items)-1 {
				if !yield(items[start : i+1]) {
					return
				}
				start, size = i+1, 0
			}
		}
	}
}

// Request changes the issuer's state, wholly or not at all.
type Request struct {
	// ID comes back in the reply.
	ID string `json:"id"`
	Known
	// Approve is for waiting devices, and spends their tokens' uses. Change is for devices that have joined.
	Approve []Grant `json:"approve,omitempty"`
	Change  []Grant `json:"change,omitempty"`
	// Deny are the key ids of waiting devices.
	Deny []string `json:"deny,omitempty"`
	// WantStatus asks for the status after the change.
	WantStatus bool `json:"wantStatus,omitempty"`
	// WantRevoked adds every revocation to the status, for a folder that was restored.
	WantRevoked bool `json:"wantRevoked,omitempty"`
	// WantGrants names devices whose certificates the folder lacks. The reply has only Joined, with the grants in those certificates.
	WantGrants []string `json:"wantGrants,omitempty"`
}

// Known is what the operator's folder knows. The bridge adds it to what it has.
type Known struct {
	// Revoked are serial numbers, of devices and tokens alike.
	Revoked [][]byte `json:"revoked,omitempty"`
	// Used counts the keys that each token has admitted.
	Used map[string]int `json:"used,omitempty"`
}

// Grant gives a name to a key.
type Grant struct {
	Key      string            `json:"key"`
	Name     string            `json:"name"`
	Serial   []byte            `json:"serial"`
	Labels   map[string]string `json:"labels,omitempty"`
	Revision int64             `json:"revision"`
	// Seconds is the lifetime of its certificates. Zero keeps that of the token or of an earlier grant.
	Seconds int64 `json:"seconds,omitempty"`
}

// Reply is one part of the answer to a request. The status is the sum of all parts.
type Reply struct {
	ID    string `json:"id"`
	Part  int    `json:"part"`
	Parts int    `json:"parts"`
	// Error is a message for the user. If it is set, nothing was changed.
	Error string `json:"error,omitempty"`
	Status
}

// Status is all that the issuer knows.
type Status struct {
	// Waiting are the devices that have asked to join lately and can be approved, and those that are denied.
	Waiting []JoiningDevice `json:"waiting,omitempty"`
	// Joined are the grants that are not revoked.
	Joined []Grant `json:"joined,omitempty"`
	// InUse has the certificate that each device has reported to this bridge, and those of the broker, the bridge, the signer and the authority.
	InUse   []Certificate  `json:"inUse,omitempty"`
	Used    map[string]int `json:"used,omitempty"`
	Revoked [][]byte       `json:"revoked,omitempty"`
}

// Expiries returns when each certificate in use expires, by name.
func (s Status) Expiries() map[string]time.Time {
	ends := map[string]time.Time{}
	for _, cert := range s.InUse {
		ends[cert.Name] = cert.Expires
	}
	return ends
}

// JoiningDevice is a device that has asked to join, and has no name yet. Only its key and its token are verified: it reports its other details itself.
type JoiningDevice struct {
	Key string `json:"key"`
	// Name is the one that it gets unless it is given another.
	Name         string   `json:"name"`
	SerialNumber string   `json:"serialNumber,omitempty"`
	Board        string   `json:"board,omitempty"`
	Addresses    []string `json:"addresses,omitempty"`
	Token        string   `json:"token"`
	// Labels are the token's.
	Labels map[string]string `json:"labels,omitempty"`
	Since  time.Time         `json:"since"`
	Denied bool              `json:"denied,omitempty"`
}

// Certificate is one that is in use.
type Certificate struct {
	// Name is as in outvane list.
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	// Serial is as the device reports it, unverified. It is set only in a [Reply].
	Serial []byte `json:"serial,omitempty"`
}
