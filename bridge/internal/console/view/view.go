// Package view is what the console shows: the data of each page, which is also its JSON under /v1/.
// It has no spec's contents and no secret. Any text in it may come from a device, and so is untrusted.
package view

import (
	"context"
	"errors"
	"time"
)

// Source gathers the views. A part that it cannot read is no error: the view says so, and has the rest.
type Source interface {
	// Status is for a page that has no other data.
	Status() Status
	Fleet(context.Context, FleetFilter) (Fleet, error)
	Device(ctx context.Context, name string, r Range) (Device, error)
	Objects(context.Context, ObjectsFilter) (Objects, error)
	Object(context.Context, ObjectRef, ObjectFilter) (Object, error)
	Events(context.Context, EventsFilter) (Events, error)
	Availability(context.Context, AvailabilityFilter) (Availability, error)
	Joining(context.Context, JoiningFilter) (Joining, error)
}

// ErrNotFound is for a device or an object that the bridge does not know.
var ErrNotFound = errors.New("not found")

// Status is in every view. It says how far the view can be trusted.
type Status struct {
	Fleet   string `json:"fleet"`
	Version string `json:"version"`
	// Now is when the view was made, by the bridge's clock.
	Now time.Time `json:"now"`
	// Verified is when the bridge last had evidence that it hears the devices. It is zero if it never had.
	Verified time.Time  `json:"verified,omitzero"`
	Broker   Dependency `json:"broker"`
	Cluster  Dependency `json:"cluster"`
	History  Dependency `json:"history"`
	// Warnings are whole sentences, such as that this bridge is a standby.
	Warnings []string `json:"warnings,omitempty"`
	// SignedIn is true where the console needs its token, so that there is a session to end.
	SignedIn bool `json:"-"`
}

// Dependency says whether the bridge has its broker, its cluster or its history.
type Dependency struct {
	State DependencyState `json:"state"`
	Since time.Time       `json:"since,omitzero"`
	// Message says, in whole sentences, why it is not Up and what to do.
	Message string `json:"message,omitempty"`
}

// DependencyState is the state of a [Dependency].
type DependencyState string

// The values of DependencyState.
const (
	Up   DependencyState = "up"
	Down DependencyState = "down"
	Off  DependencyState = "off" // the bridge's settings leave it out
)

// Health is how a thing is judged. Good needs current evidence, and the empty value is Unknown.
type Health string

// The values of Health.
const (
	Good    Health = "good"
	Busy    Health = "busy" // in progress, and nothing is wrong
	Warning Health = "warning"
	Bad     Health = "bad"
	Unknown Health = "unknown"
)

// Paging says which part of a list a view has.
type Paging struct {
	// Page counts from 1. Total counts the items that match, on all pages.
	Page  int `json:"page"`
	Size  int `json:"size"`
	Total int `json:"total"`
}

// PageSize is how many items of a list one page has.
const PageSize = 50

// Paged returns one page of items. A page past the end is the last, and [AllPages] has them all.
func Paged[T any](items []T, page int) ([]T, Paging) {
	if page == AllPages {
		return items, Paging{Page: 1, Size: max(len(items), 1), Total: len(items)}
	}
	p := Paging{Size: PageSize, Total: len(items)}
	p.Page = min(max(page, 1), p.Pages())
	return items[(p.Page-1)*p.Size : min(p.Page*p.Size, p.Total)], p
}

// AllPages, as a filter's page, asks for the whole list. No URL gives it.
const AllPages = -1

// Pages returns how many pages there are, which is at least 1.
func (p Paging) Pages() int { return max(1, (p.Total+p.Size-1)/max(p.Size, 1)) }
